#include "formats/scrape.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define TOKEN_RANDOM_BYTES 24
#define SHORTEST_TOKEN 16
#define LONGEST_TOKEN 1024
#define LONGEST_HEADERS 8192
#define CLIENT_TIMEOUT_S 5
#define STATUS_UNAUTHORIZED 401

static bool make_token(const char *path, struct error *error)
{
	unsigned char bytes[TOKEN_RANDOM_BYTES];
	AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool is_written = file >= 0 && !getentropy(bytes, sizeof(bytes));

	for (size_t i = 0; is_written && i < sizeof(bytes); i++)
		is_written = dprintf(file, "%02x", bytes[i]) > 0;
	return is_written || errno == EEXIST ||
	       error_system(error, "cannot create the token file '%s'", path);
}

static char *read_token(const char *path, struct error *error)
{
	if (access(path, F_OK) && !make_token(path, error)) {
		error_remedy(
			error,
			"With --token, name a file in an existing folder that whorl can write to.");
		return NULL;
	}

	AUTO_FREE char *text = file_read(path, LONGEST_TOKEN, NULL);
	const char *start = text ? text_skip_byte_order_mark(text) : "";
	struct stat status;

	start += strspn(start, " \t\r\n");

	size_t length = strcspn(start, " \t\r\n");

	if (!text)
		error_system(error, "cannot read the token file '%s'", path);
	else if (length < SHORTEST_TOKEN)
		error_set(error, "the token in '%s' has fewer than %d characters", path,
			  SHORTEST_TOKEN);
	else if (!stat(path, &status) && status.st_mode & S_IROTH)
		error_set(error, "every user can read the token file '%s'", path);
	else
		return alloc_copy(start, length);
	error_remedy(error, "With --token, name a file that other users cannot read. whorl creates "
			    "a missing file, but not its folder.");
	return NULL;
}

/* The comparison takes constant time, so that timing reveals nothing of the token. */
static bool is_authorized(const char *header, const char *token)
{
	static const char scheme[] = "Bearer ";
	volatile unsigned char difference = 0;

	if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0 ||
	    strlen(header) != strlen(scheme) + strlen(token))
		return false;
	for (size_t i = 0; token[i]; i++)
		difference |= header[strlen(scheme) + i] ^ token[i];
	return !difference;
}

static void answer(struct evhttp_request *request, void *context)
{
	const struct scrape *scrape = context;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	if (!is_authorized(
		    evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization"),
		    scrape->token)) {
		evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
		evhttp_add_header(headers, "Connection", "close");
		evhttp_send_reply(request, STATUS_UNAUTHORIZED, "Unauthorized", NULL);
		return;
	}

	CLEANUP(metrics_free) struct metric_set set = {0};
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	scrape->collect(scrape->context, &set);
	metrics_write_prometheus(&set, stream);
	fclose(stream);
	evbuffer_add(evhttp_request_get_output_buffer(request), text, size);
	evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

bool scrape_open(struct scrape *scrape, const char *address, const char *token_path,
		 struct error *error)
{
	*scrape = (struct scrape){.listener = -1};
	return !address ||
	       ((scrape->token = read_token(token_path, error)) &&
		(scrape->listener = http_listen(address, "metrics", "--metrics", error)) >= 0);
}

void scrape_serve(struct scrape *scrape, struct event_base *base, metrics_collector *collect,
		  void *context)
{
	if (scrape->listener < 0)
		return;
	scrape->collect = collect;
	scrape->context = context;
	scrape->server = http_serve(base, scrape->listener);
	scrape->listener = -1;
	evhttp_set_max_headers_size(scrape->server, LONGEST_HEADERS);
	evhttp_set_max_body_size(scrape->server, 0);
	evhttp_set_timeout(scrape->server, CLIENT_TIMEOUT_S);
	evhttp_set_allowed_methods(scrape->server, EVHTTP_REQ_GET);
	evhttp_set_cb(scrape->server, "/metrics", answer, scrape);
}

void scrape_close(struct scrape *scrape)
{
	if (scrape->server)
		evhttp_free(scrape->server);
	close_descriptor(&scrape->listener);
	free(scrape->token);
}
