/*
 * libcurl, opened when it is first needed. With the thirty libraries that it brings, it would cost
 * every recording 6 ms and 5 MiB.
 */
#pragma once

#include <curl/curl.h>

#include "base/error.h"

/* clang-format off */
#define LIBCURL_FUNCTIONS(EACH) \
	EACH(easy_cleanup) EACH(easy_getinfo) EACH(easy_init) EACH(easy_perform) \
	EACH(easy_setopt) EACH(easy_strerror) EACH(free) EACH(slist_append) \
	EACH(slist_free_all) EACH(url) EACH(url_cleanup) EACH(url_get) EACH(url_set)
/* clang-format on */

#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);

struct libcurl {
	LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
};

/* Of use once libcurl_load has succeeded. */
extern struct libcurl libcurl;

bool libcurl_load(struct error *error);
/* Fetches the body at that URL, bypassing any proxy. `unix_socket` may be NULL. */
char *libcurl_get(const char *url, const char *unix_socket, double timeout_s, struct error *error);
