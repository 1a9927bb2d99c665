#include "deploy/changes/dependencies.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tool.h"
#include "deploy/config/location.h"
#include "deploy/scan/paths.h"
#include "deploy/scan/words.h"

/* A script or an input deck is searched for the files that it names in turn. */
#define LARGEST_DECK_BYTES (64 << 10)
#define DEEPEST_DECK 3
#define MOST_WORDS_IN_DECKS 5000
#define LARGEST_DOCKERFILE_BYTES (1 << 20)
/* The shell sets these itself. */
#define SHELL_VARIABLES NAME_LIST("PWD", "OLDPWD", "SHLVL", "_")

struct dependency_search {
	struct dependencies *dependencies;
	const struct job_file *job;
	struct text_index *tried;
	size_t words_in_decks;
};

static void search_text(struct dependency_search *search, const char *text, int depth);

static void add_dependency(struct dependency_search *search, const char *kind, const char *name,
			   const char *path, bool is_input)
{
	struct dependencies *found = search->dependencies;
	AUTO_FREE char *valid = text_valid(name), *label = alloc_printf("%s %s", kind, valid);

	if (text_index_add(&found->labels, label) == found->files.count)
		array_push(&found->files, {TAKE(label), alloc_string(path),
					   !is_input && strpbrk(name, "*?["), is_input, NULL});
}

static void search_deck(struct dependency_search *search, const char *path, int depth)
{
	AUTO_FREE char *text =
		depth < DEEPEST_DECK ? file_read_text(path, LARGEST_DECK_BYTES) : NULL;

	if (text)
		search_text(search, text, depth + 1);
}

static const char *resolve_and_record_variable(struct dependency_search *search, const char *name)
{
	const char *own = variables_get(&search->job->parameters, name)
				  ?: variables_get(&search->job->environment, name);
	const char *inherited = own || text_is_in(name, SHELL_VARIABLES) ? NULL : getenv(name);

	AUTO_FREE char *valid = inherited ? text_reversible(inherited) : NULL;

	if (valid)
		variables_set(&search->dependencies->variables, name, valid);
	return own ?: inherited ?: strcmp(name, "PWD") ? "" : ".";
}

/* Replaces $NAME and ${NAME} by the value. A modifier, as in ${NAME:-x}, is dropped. */
static char *expand(struct dependency_search *search, const char *word)
{
	char *expanded;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&expanded, &size));

	while (*word) {
		struct variable_reference reference = variable_reference_at(word);
		AUTO_FREE char *name = reference.name;

		if (!name) {
			fputc(*word++, stream);
			continue;
		}
		fputs(resolve_and_record_variable(search, name), stream);
		word += reference.is_unclosed ? strcspn(word, "}") : reference.length;
		word += reference.is_unclosed && *word;
	}
	fclose(stream);
	return expanded;
}

static char *locate(const struct dependency_search *search, const char *name)
{
	const char *folder = search->dependencies->folder;

	if (*name == '/' || text_starts_with(name, "~/"))
		return job_resolve(search->job, name);
	return folder ? alloc_printf("%s/%s", folder, name) : NULL;
}

/*
 * Such a folder is no dependency: a lone slash may be a division, and /tmp or the job's own folder
 * holds much unrelated data.
 */
static bool is_too_broad_a_folder(const struct dependency_search *search, const char *real)
{
	AUTO_FREE char *home = realpath(search->dependencies->folder ?: search->job->base, NULL);

	return strrchr(real, '/') == real || (home && text_path_is_within(home, real));
}

static void search_program(struct dependency_search *search, const char *word, const char *name)
{
	bool is_contained = search->job->image || search->job->dockerfile;
	AUTO_FREE char *path = is_contained || strchr(name, '/') ? NULL : tool_find(name);

	if (path && !file_is_folder(path))
		add_dependency(search, "the program", word, path, false);
}

/* If a word only happens to be a file's name, at worst an earlier run goes unused. */
static void search_word(struct dependency_search *search, const char *word, int depth)
{
	if (!*word || text_index_has(search->tried, word))
		return;
	text_index_add(search->tried, word);

	AUTO_FREE char *name = expand(search, word);

	if (!*name || (depth && ++search->words_in_decks > MOST_WORDS_IN_DECKS))
		return;

	AUTO_FREE char *path = locate(search, name), *real = path ? realpath(path, NULL) : NULL;
	bool is_pattern = !depth && strpbrk(word, "*?[") && name[strspn(name, "*?./")];

	if (!depth)
		search_program(search, word, name);
	if (!path || paths_is_system_state(real ?: path) || !(real || is_pattern) ||
	    (real && file_is_folder(real) &&
	     (is_too_broad_a_folder(search, real) || (depth && !strchr(name, '/')))))
		return;
	add_dependency(search, real && file_is_folder(real) ? "the folder" : "the file", word, path,
		       false);
	if (real)
		search_deck(search, real, depth);
}

static void search_text(struct dependency_search *search, const char *text, int depth)
{
	each_word (scanner, text, WORD_SEPARATORS) {
		AUTO_FREE char *label =
			scanner.is_redirected ? alloc_printf("the file %s", scanner.word) : NULL;

		if (label)
			text_index_add(&search->dependencies->redirected, label);
		else
			search_word(search, scanner.word, depth);
	}
}

static void search_steps(struct dependency_search *search)
{
	array_each (step, &search->job->steps) {
		text_list texts = job_step_texts(step);

		array_each (text, &texts) {
			/* A whole argument may be a file name that has spaces in it. */
			if (!step->shell)
				search_word(search, *text, 0);
			search_text(search, *text, 0);
		}
	}
}

static void search_values(struct dependency_search *search, const variable_list *variables)
{
	array_each (variable, variables) {
		AUTO_FREE char *word = alloc_printf("${%s}", variable->name);

		search_word(search, word, 0);
	}
}

/* The builder takes from the context only what COPY and ADD name, or all of it for a mount. */
static void search_dockerfile(struct dependency_search *search, const char *name)
{
	AUTO_FREE char *path = job_resolve(search->job, name), *context = file_folder_of(path),
		       *text = file_read(path, LARGEST_DOCKERFILE_BYTES, NULL);

	add_dependency(search, "the Dockerfile", name, path, true);
	for (char *joint = text; joint && (joint = strchr(joint, '\\')); joint++)
		if (joint[strspn(joint + 1, "\r") + 1] == '\n')
			memset(joint, ' ', strcspn(joint, "\n") + 1);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (strstr(line, "--mount=type=bind") && !strstr(line, "from="))
			add_dependency(search, "the build context's", ".", context, false);
		if (strstr(line, "--from="))
			continue;

		char *words, *verb = strtok_r(line, " \t", &words), *last = NULL;

		if (!verb || (strcasecmp(verb, "COPY") != 0 && strcasecmp(verb, "ADD") != 0))
			continue;
		for (char *word; (word = strtok_r(NULL, " \t\r\",[]", &words)); last = word) {
			AUTO_FREE char *copied =
				last ? alloc_printf("%s%s", context, strchr(last, '$') ? "" : last)
				     : NULL;

			if (copied)
				add_dependency(search, "the build context's", last, copied, false);
		}
	}
}

void dependencies_find(struct dependencies *dependencies, const struct job_file *job)
{
	AUTO_TEXT_INDEX struct text_index tried = {0};
	struct dependency_search search = {dependencies, job, &tried, 0};

	*dependencies = (struct dependencies){.folder = job_working_folder(job)};
	variables_update(&dependencies->variables, &job->environment);
	if (job->dockerfile)
		search_dockerfile(&search, job->dockerfile);
	search_steps(&search);
	search_values(&search, &job->environment);
	search_values(&search, &job->parameters);
	array_each (input, &job->inputs) {
		AUTO_FREE char *path = job_resolve(job, input->from);

		if (location_kind(input->from) != LOCATION_LOCAL)
			continue;
		/* A checksum is verified before every run, so it stands for the content. */
		if (!input->sha256)
			add_dependency(&search, "the input", input->from, path, true);
		search_deck(&search, path, 0);
	}
}

void dependencies_free(struct dependencies *dependencies)
{
	array_each (dependency, &dependencies->files) {
		free(dependency->label);
		free(dependency->path);
		free(dependency->digest);
	}
	array_free(&dependencies->files);
	text_index_free(&dependencies->labels);
	text_index_free(&dependencies->redirected);
	variables_free(&dependencies->variables);
	free(dependencies->folder);
}
