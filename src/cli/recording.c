#include "cli/recording.h"

#include "report/text.h"
#include "store/finalize.h"

void recording_take_option(const struct command *command, struct recording_request *request,
			   int option)
{
	enum level level = option == OPTION_LIGHT ? LEVEL_LIGHT : LEVEL_TRACE;

	if (option == 'o')
		request->options.output = optarg;
	if (option == 'q')
		request->quiet = true;
	if (option == OPTION_NAME)
		request->options.name = optarg;
	if (option == OPTION_USER)
		request->user_name = optarg;
	if (option != OPTION_LIGHT && option != OPTION_TRACE)
		return;
	if (request->options.level != LEVEL_DEFAULT && request->options.level != level)
		command_exit_usage(command, "--light and --trace cannot be used together");
	request->options.level = level;
}

bool recording_prepare(struct recording_request *request, struct error *error)
{
	request->options.user = &request->user;
	request->options.libraries = &request->libraries;
	return user_resolve(&request->user, request->user_name, error) &&
	       user_join_groups(&request->user, error) &&
	       libraries_load(&request->libraries, error);
}

bool recording_open(struct recording_request *request, struct error *error)
{
	request->options.delivery = &request->delivery;
	return delivery_open(&request->delivery, request->options.output, &request->user, error);
}

bool recording_deliver(const struct recording_request *request, FILE *stream, struct error *error)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		finalize_profile(request->delivery.spooled, &request->user, &request->libraries,
				 !request->quiet, error);
	AUTO_FREE char *path = delivery_complete(&request->delivery, error);

	if (fingerprint && !request->quiet)
		report_text(fingerprint, path, stream);
	return path && (fingerprint || request->quiet);
}

void recording_free(struct recording_request *request)
{
	delivery_close(&request->delivery);
	user_free(&request->user);
	libraries_free(&request->libraries);
}
