#include "formats/otlp/settings.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

#define BLANKS " \t"

struct otlp_setting otlp_variable(const char *variable)
{
	const char *value = getenv(variable);
	struct otlp_setting setting = {.value = value && *value ? value : NULL};

	snprintf(setting.variable, sizeof(setting.variable), "%s", variable);
	return setting;
}

struct otlp_setting otlp_setting(enum otlp_signal signal, const char *name)
{
	AUTO_FREE char *special = alloc_printf("OTEL_EXPORTER_OTLP_%s_%s",
					       signal == OTLP_TRACES ? "TRACES" : "METRICS", name);
	AUTO_FREE char *general = alloc_printf("OTEL_EXPORTER_OTLP_%s", name);
	struct otlp_setting setting = otlp_variable(special);

	setting.is_for_signal = true;
	return setting.value ? setting : otlp_variable(general);
}

static char *trim(char *text)
{
	for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
		text[--length] = '\0';
	return text + strspn(text, BLANKS);
}

json_t *otlp_pairs(struct otlp_setting setting, struct error *error)
{
	AUTO_JSON json_t *pairs = json_object();
	AUTO_FREE char *copy = alloc_string(setting.value);
	char *rest = copy;

	for (char *value; (value = strsep(&rest, ","));) {
		const char *key = trim(strsep(&value, "="));

		if (!*key && !value)
			continue;
		if (!*key || !value) {
			/* The text is not shown, since it may be a secret. */
			error_set(error, "cannot read %s: an item is not KEY=VALUE",
				  setting.variable);
			error_remedy(error, "Separate items with commas, and write a comma in a "
					    "value as %%2C.");
			return NULL;
		}

		AUTO_FREE char *decoded = alloc_checked(evhttp_uridecode(trim(value), 0, NULL));

		json_object_set_new_nocheck(pairs, key, json_string_nocheck(decoded));
	}
	return TAKE(pairs);
}

void otlp_add_given_attributes(json_t *resource)
{
	const char *service = otlp_variable("OTEL_SERVICE_NAME").value;
	struct error error;
	AUTO_JSON json_t *given = otlp_pairs(otlp_variable("OTEL_RESOURCE_ATTRIBUTES"), &error);

	if (given)
		json_object_update(resource, given);
	else
		log_warning("%s; ignoring it", error.cause);
	if (service)
		json_object_set_new(resource, "service.name", json_text(service));
}
