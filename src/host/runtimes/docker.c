#include <event2/http.h>
#include <jansson.h>
#include <string.h>

#include "host/cgroup.h"
#include "host/libcurl.h"
#include "host/runtimes/runtime.h"

#define ID_DIGITS 64
#define ENGINE_TIMEOUT_S 2
#define UNIX_SCHEME "unix://"

/* NULL when the engine is on another machine. */
static const char *usual_socket(void)
{
	const char *host = getenv("DOCKER_HOST");

	if (!host || !*host)
		return "/var/run/docker.sock";
	return text_starts_with(host, UNIX_SCHEME) ? host + strlen(UNIX_SCHEME) : NULL;
}

static json_t *inspect(const char *socket, const char *container)
{
	AUTO_FREE char *escaped = alloc_checked(evhttp_encode_uri(container));
	AUTO_FREE char *url = alloc_printf("http://localhost/containers/%s/json", escaped);
	AUTO_FREE char *body =
		socket ? libcurl_get(url, socket, ENGINE_TIMEOUT_S, &(struct error){0}) : NULL;

	return body ? json_loads(body, 0, NULL) : NULL;
}

static char *container_id(pid_t pid)
{
	static const char *const markers[] = {"/docker/", "/docker-"};
	struct error ignored;
	AUTO_FREE char *paths = cgroup_paths("", pid, &ignored);

	for (size_t i = 0; paths && i < COUNT_OF(markers); i++) {
		const char *marker = strstr(paths, markers[i]);
		const char *id = marker ? marker + strlen(markers[i]) : "";

		if (strspn(id, "0123456789abcdef") == ID_DIGITS)
			return alloc_copy(id, ID_DIGITS);
	}
	return NULL;
}

static bool docker_holds(const struct process_facts *process)
{
	AUTO_FREE char *id = container_id(process->pid);

	return id;
}

static char *docker_image(const struct container_view *view)
{
	AUTO_FREE char *id = alloc_string(view->engine_id) ?: container_id(view->payload->pid);
	json_auto_t *details = id ? inspect(view->engine_socket ?: usual_socket(), id) : NULL;
	const char *image;

	return json_unpack(details, "{s:{s:s}}", "Config", "Image", &image) ? NULL
									    : alloc_string(image);
}

static pid_t docker_find(const char *name)
{
	json_auto_t *details = inspect(usual_socket(), name);
	const char *id;
	int pid;

	if (json_unpack(details, "{s:s, s:{s:i}}", "Id", &id, "State", "Pid", &pid))
		return 0;

	/* In another PID namespace, the engine's number is somebody else's. */
	AUTO_FREE char *actual = container_id(pid);

	return !actual || strcmp(actual, id) != 0 ? 0 : pid;
}

const struct runtime docker_runtime = {
	.name = "docker",
	.programs = NAME_LIST("docker", "docker-compose"),
	.holds = docker_holds,
	.image = docker_image,
	.find = docker_find,
};
