#include "formats/otlp/post.h"

#define ZLIB_CONST

#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "formats/otlp/partial_success.h"
#include "model/json.h"

/* Give up sooner until one request has succeeded, since the URL may be wrong. */
#define FIRST_REQUEST_ATTEMPTS 6
#define LATER_REQUEST_ATTEMPTS 10
#define INITIAL_BACKOFF_MS 125
#define LONGEST_BACKOFF_MS 8000
#define LONGEST_RETRY_AFTER_S 60
#define LARGEST_RESPONSE_BYTES (4 << 20)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

struct otlp_response {
	CURLcode result;
	long status;
	curl_off_t retry_after_s;
	char *body;
	size_t size;
	char problem[CURL_ERROR_SIZE];
};

static void response_free(struct otlp_response *response)
{
	free(response->body);
	*response = (struct otlp_response){0};
}

static char *gzip(const char *bytes, size_t size, size_t *packed_size)
{
	z_stream stream = {.next_in = (const Bytef *)bytes, .avail_in = size};
	int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
				  GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	if (status != Z_OK)
		alloc_fail();
	stream.avail_out = deflateBound(&stream, size);

	char *packed = alloc_zeroed(stream.avail_out, 1);

	stream.next_out = (Bytef *)packed;
	deflate(&stream, Z_FINISH);
	*packed_size = stream.total_out;
	deflateEnd(&stream);
	return packed;
}

/* libcurl's write callback. Returning 0 ends the transfer with CURLE_WRITE_ERROR. */
static size_t take_body(char *bytes, size_t size, size_t nmemb, void *context)
{
	struct otlp_response *response = context;
	size_t length = size * nmemb;

	if (response->size + length > LARGEST_RESPONSE_BYTES)
		return 0;
	response->body = alloc_resize(response->body, response->size + length + 1, 1);
	*(char *)mempcpy(response->body + response->size, bytes, length) = '\0';
	response->size += length;
	return length;
}

static bool is_too_long(const struct otlp_response *response)
{
	return response->result == CURLE_WRITE_ERROR;
}

static void perform(CURL *handle, struct otlp_response *response)
{
	response_free(response);
	libcurl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
	libcurl.easy_setopt(handle, CURLOPT_WRITEDATA, response);
	libcurl.easy_setopt(handle, CURLOPT_ERRORBUFFER, response->problem);
	response->result = libcurl.easy_perform(handle);
	libcurl.easy_setopt(handle, CURLOPT_ERRORBUFFER, NULL);
	libcurl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response->status);
	libcurl.easy_getinfo(handle, CURLINFO_RETRY_AFTER, &response->retry_after_s);
}

/* A timeout is not retried: the error tells the user which limit to raise. */
static bool is_transient(const struct otlp_response *response)
{
	if (response->status >= 300 && !is_too_long(response))
		return response->status == 429 ||
		       (response->status >= 502 && response->status <= 504);
	switch (response->result) {
	case CURLE_COULDNT_CONNECT:
	case CURLE_SEND_ERROR:
	case CURLE_RECV_ERROR:
	case CURLE_GOT_NOTHING:
	case CURLE_PARTIAL_FILE:
	case CURLE_HTTP2:
	case CURLE_HTTP2_STREAM:
		return true;
	default:
		return false;
	}
}

/* The jitter keeps the ranks of one job from retrying at the same moment. */
static void back_off(int attempt, int64_t at_least_s)
{
	int64_t ceiling_ns =
		MIN(INITIAL_BACKOFF_MS << (attempt - 1), LONGEST_BACKOFF_MS) * MILLISECOND_NS;
	int64_t jitter_ns = hash_number(getpid(), clock_now_ns()) % (ceiling_ns / 2);
	int64_t ns = MAX(ceiling_ns / 2, MAX(at_least_s, 0) * SECOND_NS) + jitter_ns;

	nanosleep(&(struct timespec){ns / SECOND_NS, ns % SECOND_NS}, NULL);
}

static void note_success(struct otlp_endpoint *endpoint, const struct partial_success *partial)
{
	endpoint->accepted_requests++;
	endpoint->rejected += partial->rejected;
	if (!*partial->message || !strcmp(partial->message, endpoint->last_message))
		return;
	memcpy(endpoint->last_message, partial->message, sizeof(endpoint->last_message));
	log_warning("the receiver says: %s", endpoint->last_message);
}

static const char *remedy_for(const struct otlp_response *response)
{
	if (response->status == 401 || response->status == 403)
		return "Put the receiver's credentials in OTEL_EXPORTER_OTLP_HEADERS.";
	if (response->status >= 300 && is_transient(response))
		return "The receiver is overloaded or down. Export again later, or to a file with "
		       "-o.";
	if (response->status >= 300)
		return "Check that the URL is that of an OTLP/HTTP receiver, usually with the path "
		       "/v1/traces, and see its log.";
	if (response->result == CURLE_PEER_FAILED_VERIFICATION)
		return "Check the host name, and name the CA's certificate file in "
		       "OTEL_EXPORTER_OTLP_CERTIFICATE.";
	if (response->result == CURLE_OPERATION_TIMEDOUT)
		return "Check that the receiver can be reached from here, or raise "
		       "OTEL_EXPORTER_OTLP_TIMEOUT (milliseconds).";
	return "Check that an OTLP/HTTP receiver listens there (usually on port 4318), or write a "
	       "file with -o.";
}

static bool fail(const struct otlp_endpoint *endpoint, const struct otlp_response *response,
		 const json_t *body, int attempts, struct error *error)
{
	const char *message = json_text_at(body, "message") ?: response->body ?: "";

	if (is_too_long(response))
		error_set(error, "its response is too long");
	else if (response->status >= 300)
		error_set(error, "HTTP %ld%s%.*s", response->status, *message ? ": " : "",
			  (int)MIN(strcspn(message, "\r\n"), 300), message);
	else
		error_set(error, "%s",
			  *response->problem ? response->problem
					     : libcurl.easy_strerror(response->result));
	if (response->retry_after_s > LONGEST_RETRY_AFTER_S)
		error_wrap(error, "it asks to retry after %" CURL_FORMAT_CURL_OFF_T " s",
			   response->retry_after_s);
	if (attempts > 1)
		error_wrap(error, "cannot send to %s after %d attempts", endpoint->safe_url,
			   attempts);
	else
		error_wrap(error, "cannot send to %s", endpoint->safe_url);
	return error_remedy(error, "%s", remedy_for(response));
}

bool otlp_post(struct otlp_endpoint *endpoint, const char *json, size_t size, struct error *error)
{
	int max_attempts =
		endpoint->accepted_requests ? LATER_REQUEST_ATTEMPTS : FIRST_REQUEST_ATTEMPTS;
	size_t body_size = size;
	AUTO_FREE char *packed = endpoint->compresses ? gzip(json, size, &body_size) : NULL;
	CLEANUP(response_free) struct otlp_response response = {0};
	int attempt = 1;

	libcurl.easy_setopt(endpoint->handle, CURLOPT_POSTFIELDSIZE, (long)body_size);
	libcurl.easy_setopt(endpoint->handle, CURLOPT_POSTFIELDS, packed ?: json);
	for (;; attempt++) {
		perform(endpoint->handle, &response);
		if (!is_transient(&response) || attempt == max_attempts ||
		    response.retry_after_s > LONGEST_RETRY_AFTER_S)
			break;
		back_off(attempt, response.retry_after_s);
	}

	AUTO_JSON json_t *body = json_loadb(response.body ?: "", response.size, 0, NULL);

	if (response.result != CURLE_OK || response.status >= 300)
		return fail(endpoint, &response, body, attempt, error);
	if (response.body && response.body[strspn(response.body, " \t\r\n")] == '<') {
		error_set(error, "cannot send to %s: it responds with a web page",
			  endpoint->safe_url);
		return error_remedy(error,
				    "Name the OTLP/HTTP receiver, not Grafana or a login page.");
	}

	struct partial_success partial;

	if (!partial_success_read(&partial, response.body ?: "", response.size)) {
		error_set(error, "cannot tell what %s accepted: its response is malformed",
			  endpoint->safe_url);
		return error_remedy(
			error, "See the receiver's log, and that of any proxy in front of it.");
	}
	note_success(endpoint, &partial);
	return true;
}
