#include "store/job_id.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "store/layout.h"

struct job_id job_id_parse(const char *text)
{
	const char *mark = strrchr(text, '#');
	bool has_attempt = mark && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")];
	char *rest = alloc_copy(text, has_attempt ? (size_t)(mark - text) : strlen(text));

	return (struct job_id){rest, alloc_copy(rest, strcspn(rest, ".[")), layout_job_number(rest),
			       has_attempt ? strtod(mark + 1, NULL) - 1 : NAN};
}

void job_id_free(struct job_id *id)
{
	free(id->text);
	free(id->stem);
}

bool job_id_names(const char *stem, const char *name)
{
	size_t length = strlen(stem);

	return !strncmp(name, stem, length) && (name[length] == '.' || name[length] == '_');
}
