#include "plan/results.h"

#include <stdarg.h>
#include <string.h>

#include "model/schema/define.h"

#include "plan/results.def"

const char *const resource_names[RESOURCE_COUNT] = {"cpus", "memory_bytes", "time_limit_s"};

void notes_add(struct result_note_list *notes, const char *id, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	array_push(notes, {alloc_string(id), alloc_string(text)});
}

bool notes_have(const struct result_note_list *notes, const char *id)
{
	array_each (note, notes)
		if (!strcmp(note->id, id))
			return true;
	return false;
}

void size_advice_free(struct size_advice *advice)
{
	schema_clear(size_advice_schema(), advice);
}

void size_advice_list_free(struct size_advice_list *list)
{
	array_each (advice, list)
		size_advice_free(advice);
	array_free(list);
}

void prediction_free(struct prediction *prediction)
{
	schema_clear(prediction_schema(), prediction);
}

void target_ranking_free(struct target_ranking *ranking)
{
	schema_clear(target_ranking_schema(), ranking);
}

void batch_schedule_free(struct batch_schedule *schedule)
{
	schema_clear(batch_schedule_schema(), schedule);
}
