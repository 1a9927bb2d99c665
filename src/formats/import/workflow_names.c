#include "formats/import/workflow_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define RULE_PREFIX "rule_"
#define WILDCARDS "_wildcards_"
#define SNAKEJOB "snakejob?"
#define LONGEST_MATCHED 256

char *workflow_name_of_job(const char *name)
{
	if (!name || strlen(name) > LONGEST_MATCHED)
		return alloc_string(name);
	/* Nextflow's "PROCESS (TAG)" */
	if (text_starts_with(name, "nf-") && strstr(name, "_("))
		return alloc_copy(name, strstr(name, "_(") - name);
	if (text_starts_with(name, "snakejob") && !fnmatch(SNAKEJOB "?*[._][0-9]*", name, 0)) {
		char *rule = alloc_string(name + strlen(SNAKEJOB)), *dot = strrchr(rule, '.');

		if (dot && !strcmp(dot, ".sh"))
			*dot = '\0';

		char *number = strrchr(rule, name[strlen(SNAKEJOB) - 1]);

		if (number)
			*number = '\0';
		return rule;
	}
	return alloc_string(name);
}

static bool is_identifier(const char *text)
{
	const unsigned char *at = (const unsigned char *)text;

	while (isalnum(*at) || *at == '_' || *at >= 0x80)
		at++;
	return *text && !*at;
}

/* It is rule_NAME or rule_NAME_wildcards_VALUES, and was the bare name in early releases. */
static char *rule_of_comment(const char *comment)
{
	size_t length = strcspn(comment, " '\"");

	if (!text_starts_with(comment, RULE_PREFIX))
		return is_identifier(comment) ? alloc_string(comment) : NULL;

	const char *wildcards = memmem(comment, length, WILDCARDS, strlen(WILDCARDS));
	const char *start = comment + strlen(RULE_PREFIX), *end = wildcards ?: comment + length;

	return end > start ? alloc_copy(start, end - start) : NULL;
}

char *workflow_rule_of_job(const char *comment, const char *submit_line)
{
	char *rule = comment ? rule_of_comment(comment) : NULL;
	const char *option = submit_line ? strstr(submit_line, " --comment") : NULL;

	if (rule || !option)
		return rule;
	option += strlen(" --comment");
	option += strspn(option, " ='\"");

	AUTO_FREE char *given = alloc_copy(option, strcspn(option, " '\""));

	return rule_of_comment(given);
}
