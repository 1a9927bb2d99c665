#include "model/schema/suggestion.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "model/schema/path.h"

#define SHORTEST_PART 3
/* In a name up to this long, two wrong letters make another word. */
#define SHORT_NAME 5
/* More than any difference between two names. */
#define LIKENESS_COST 1000

/* The likeliest first. `cpus` means `cpus_per_rank`, although it is one letter from `gpus`. */
enum likeness {
	PART_BESIDE,
	SAME_ELSEWHERE,
	TYPO_BESIDE,
	PART_ELSEWHERE,
	TYPO_ELSEWHERE,
	UNLIKE
};

struct suggestion {
	const char *typed, *prefix;
	const text_list *siblings;
	char *name;
	size_t cost;
};

static bool starts_a_word(const char *part, const char *name)
{
	for (const char *at = name; strlen(part) >= SHORTEST_PART && (at = strstr(at, part)); at++)
		if (at == name || at[-1] == '_')
			return true;
	return false;
}

static bool has_swapped_letters(const char *typed, const char *name)
{
	while (*typed && *typed == *name)
		typed++, name++;
	return *typed && *name && typed[0] == name[1] && typed[1] == name[0] &&
	       !strcmp(typed + 2, name + 2);
}

static enum likeness likeness_of(const char *typed, const char *name, bool is_beside)
{
	if (!is_beside && !strcmp(typed, name))
		return SAME_ELSEWHERE;
	if (starts_a_word(typed, name))
		return is_beside ? PART_BESIDE : PART_ELSEWHERE;
	if (text_distance(typed, name) <= (strlen(name) > SHORT_NAME ? 2 : 1) ||
	    has_swapped_letters(typed, name))
		return is_beside ? TYPO_BESIDE : TYPO_ELSEWHERE;
	return UNLIKE;
}

static void weigh(const char *path, const struct schema_key *key, void *context)
{
	struct suggestion *best = context;
	bool is_beside = text_list_has(best->siblings, key->name);
	enum likeness likeness = likeness_of(best->typed, key->name, is_beside);
	size_t cost = LIKENESS_COST * (size_t)likeness + 2 * text_distance(best->typed, key->name) +
		      (!is_beside && strchr(path, '['));

	if (likeness == UNLIKE || cost >= best->cost)
		return;
	best->cost = cost;
	free(best->name);
	best->name = is_beside ? alloc_printf("%s%s", best->prefix, key->name) : alloc_string(path);
}

char *suggestion_find(const char *typed, const text_list *siblings, const char *prefix,
		      const struct schema *root)
{
	AUTO_FREE char *plain = alloc_string(typed);
	struct suggestion best = {plain, prefix, siblings, NULL, SIZE_MAX};

	for (char *letter = plain; *letter; letter++)
		*letter = *letter == '-' ? '_' : (char)tolower((unsigned char)*letter);
	schema_each_path(root, weigh, &best);
	return best.name;
}
