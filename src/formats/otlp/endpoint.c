#include "formats/otlp/endpoint.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

#define DEFAULT_TIMEOUT_MS 10000L

static void close_url(CURLU **url)
{
	libcurl.url_cleanup(*url);
}

static char *url_part(CURLU *url, CURLUPart which)
{
	char *part = NULL;

	libcurl.url_get(url, which, &part, 0);

	char *copy = alloc_string(part ?: "");

	libcurl.free(part);
	return copy;
}

static bool set_url(struct otlp_endpoint *endpoint, const char *given, struct error *error)
{
	struct otlp_setting setting = otlp_setting(endpoint->signal, "ENDPOINT");
	CLEANUP(close_url) CURLU *url = alloc_checked(libcurl.url());
	bool is_url = !libcurl.url_set(url, CURLUPART_URL, given ?: setting.value, 0);
	AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME);
	AUTO_FREE char *path = url_part(url, CURLUPART_PATH);

	if (!is_url || !text_is_in(scheme, NAME_LIST("http", "https"))) {
		error_set(error, "cannot use %s: it is not an http or https URL",
			  !given			    ? setting.variable
			  : endpoint->signal == OTLP_TRACES ? "--endpoint"
							    : "--otlp");
		return error_remedy(error, "Write it in the form http://HOST:4318.");
	}
	if (given ? !strcmp(path, "/") : !setting.is_for_signal) {
		AUTO_FREE char *longer = alloc_printf(
			"%s%sv1/%s", path, *path && path[strlen(path) - 1] == '/' ? "" : "/",
			endpoint->signal == OTLP_TRACES ? "traces" : "metrics");

		libcurl.url_set(url, CURLUPART_PATH, longer, 0);
	}

	AUTO_FREE char *whole = url_part(url, CURLUPART_URL);

	libcurl.easy_setopt(endpoint->handle, CURLOPT_URL, whole);
	libcurl.url_set(url, CURLUPART_USER, NULL, 0);
	libcurl.url_set(url, CURLUPART_PASSWORD, NULL, 0);
	libcurl.url_set(url, CURLUPART_QUERY, NULL, 0);
	endpoint->safe_url = url_part(url, CURLUPART_URL);
	return true;
}

/* Receivers take JSON on their port for protobuf, but not on that for gRPC. */
static bool check_protocol(const struct otlp_endpoint *endpoint, bool url_is_given,
			   struct error *error)
{
	struct otlp_setting protocol = otlp_setting(endpoint->signal, "PROTOCOL");

	if (!protocol.value || !strcasecmp(protocol.value, "http/json"))
		return true;
	if (url_is_given || strcasecmp(protocol.value, "grpc") != 0) {
		log_warning("%s is '%s', but whorl sends http/json", protocol.variable,
			    protocol.value);
		return true;
	}
	error_set(error, "cannot send with gRPC, as %s asks: whorl sends OTLP over HTTP",
		  protocol.variable);
	return error_remedy(error, "Name the receiver's HTTP port, as in --endpoint "
				   "http://HOST:4318, or write a file with -o.");
}

static bool wants_gzip(const struct otlp_endpoint *endpoint)
{
	struct otlp_setting compression = otlp_setting(endpoint->signal, "COMPRESSION");
	bool is_gzip = compression.value && !strcasecmp(compression.value, "gzip");

	if (compression.value && !is_gzip && strcasecmp(compression.value, "none") != 0)
		log_warning("ignoring %s, which is neither gzip nor none", compression.variable);
	return is_gzip;
}

static long timeout_ms(const struct otlp_endpoint *endpoint)
{
	struct otlp_setting timeout = otlp_setting(endpoint->signal, "TIMEOUT");

	if (!timeout.value)
		return DEFAULT_TIMEOUT_MS;
	if (!timeout.value[strspn(timeout.value, "0123456789")])
		return MIN(strtol(timeout.value, NULL, 10), INT32_MAX);
	log_warning("ignoring %s, which is not a number of milliseconds", timeout.variable);
	return DEFAULT_TIMEOUT_MS;
}

static void add_header(struct otlp_endpoint *endpoint, const char *line)
{
	endpoint->headers = alloc_checked(libcurl.slist_append(endpoint->headers, line));
}

static bool set_headers(struct otlp_endpoint *endpoint, struct error *error)
{
	struct otlp_setting setting = otlp_setting(endpoint->signal, "HEADERS");
	AUTO_JSON json_t *pairs = otlp_pairs(setting, error);
	const char *name;
	json_t *value;

	if (!pairs)
		return false;
	add_header(endpoint, "Content-Type: application/json");
	/* Saves a round trip for each request. */
	add_header(endpoint, "Expect:");
	if (endpoint->compresses)
		add_header(endpoint, "Content-Encoding: gzip");
	json_object_foreach (pairs, name, value) {
		const char *text = json_string_value(value);
		/* To libcurl, "Name:" removes a header and "Name;" is an empty one. */
		AUTO_FREE char *line = alloc_printf("%s%s%s", name, *text ? ": " : ";", text);

		if (strpbrk(line, "\r\n") || strpbrk(name, ": \t")) {
			error_set(error,
				  "cannot use %s: a header has a line break, or a space or colon "
				  "in its name",
				  setting.variable);
			return error_remedy(error, "Write it as NAME=VALUE.");
		}
		add_header(endpoint, line);
	}
	libcurl.easy_setopt(endpoint->handle, CURLOPT_HTTPHEADER, endpoint->headers);
	return true;
}

static bool set_file(const struct otlp_endpoint *endpoint, const char *name, CURLoption option,
		     struct error *error)
{
	struct otlp_setting file = otlp_setting(endpoint->signal, name);

	if (!file.value)
		return true;
	if (access(file.value, R_OK)) {
		error_system(error, "cannot read '%s'", file.value);
		return error_remedy(error, "Name a PEM file in %s, or unset it.", file.variable);
	}
	libcurl.easy_setopt(endpoint->handle, option, file.value);
	return true;
}

bool endpoint_open(struct otlp_endpoint *endpoint, enum otlp_signal signal, const char *url,
		   struct error *error)
{
	*endpoint = (struct otlp_endpoint){.signal = signal};
	if (!libcurl_load(error))
		return false;

	CURL *handle = alloc_checked(libcurl.easy_init());

	endpoint->handle = handle;
	endpoint->compresses = wants_gzip(endpoint);
	libcurl.easy_setopt(handle, CURLOPT_USERAGENT,
			    "whorl/" WHORL_VERSION " (OTLP exporter; C)");
	libcurl.easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
	libcurl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, timeout_ms(endpoint));
	return check_protocol(endpoint, url, error) && set_url(endpoint, url, error) &&
	       set_headers(endpoint, error) &&
	       set_file(endpoint, "CERTIFICATE", CURLOPT_CAINFO, error) &&
	       set_file(endpoint, "CLIENT_CERTIFICATE", CURLOPT_SSLCERT, error) &&
	       set_file(endpoint, "CLIENT_KEY", CURLOPT_SSLKEY, error);
}

void endpoint_close(struct otlp_endpoint *endpoint)
{
	if (!endpoint->handle)
		return;
	libcurl.easy_cleanup(endpoint->handle);
	libcurl.slist_free_all(endpoint->headers);
	free(endpoint->safe_url);
}
