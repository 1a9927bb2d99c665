#include "host/libcurl.h"

#include <dlfcn.h>

#include "base/alloc.h"

#define AND_FIND(name) &&(libcurl.name = dlsym(library, "curl_" #name))

struct libcurl libcurl;

bool libcurl_load(struct error *error)
{
	void *library = dlopen("libcurl.so.4", RTLD_NOW);

	if (library LIBCURL_FUNCTIONS(AND_FIND))
		return true;
	error_set(error, "cannot load libcurl: %s", dlerror());
	return error_remedy(error, "Install libcurl 7.66 or later.");
}

char *libcurl_get(const char *url, const char *unix_socket, double timeout_s, struct error *error)
{
	if (!libcurl_load(error))
		return NULL;

	CURL *request = alloc_checked(libcurl.easy_init());
	AUTO_FREE char *body = NULL;
	size_t size;
	FILE *answer = alloc_checked(open_memstream(&body, &size));

	libcurl.easy_setopt(request, CURLOPT_UNIX_SOCKET_PATH, unix_socket);
	libcurl.easy_setopt(request, CURLOPT_URL, url);
	libcurl.easy_setopt(request, CURLOPT_PROXY, "");
	libcurl.easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
	libcurl.easy_setopt(request, CURLOPT_TIMEOUT_MS, 1 + (long)(timeout_s * 1000));
	libcurl.easy_setopt(request, CURLOPT_WRITEDATA, answer);

	CURLcode status = libcurl.easy_perform(request);

	fclose(answer);
	libcurl.easy_cleanup(request);
	if (status)
		error_set(error, "%s: %s", url, libcurl.easy_strerror(status));
	return status ? NULL : TAKE(body);
}
