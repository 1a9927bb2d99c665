#include "control/dispatch/routes.h"

#include <stdint.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

#include "model/schema/define.h"

#include "control/dispatch/config.def"

#define MOST_SLOTS 4096
#define HTTP_SCHEME "http://"
/* The share of a governed back end's responses that must meet the application's goal. */
#define GOAL_PERCENTILE 0.95

#define LINE_OF(routes, member) document_line(&(routes)->document, member)

static bool refuse(const struct routes *routes, int line, const char *cause, const char *remedy,
		   struct error *error)
{
	document_fail(&routes->document, line, error, "%s", cause);
	return error_remedy(error, "%s", remedy);
}

static double slots_of(const struct routes *routes, const double *slots)
{
	if (*slots > MOST_SLOTS)
		log_warning("%s, line %d: `slots` is above the limit, so it counts as %d",
			    routes->document.path, LINE_OF(routes, slots), MOST_SLOTS);
	return fmin(*slots, MOST_SLOTS);
}

static struct shared_device *find_device(const struct routes *routes, const char *name)
{
	array_each (device, &routes->devices)
		if (!strcmp((*device)->name, name))
			return *device;
	return NULL;
}

static struct shared_device *add_device(struct routes *routes, const char *name, double slots)
{
	return *array_push(&routes->devices, {alloc_copy(&(struct shared_device){name, slots, 0},
							 sizeof(struct shared_device))});
}

/* Host names are resolved once, so that the proxy never waits for DNS. */
static bool resolve(struct upstream *upstream)
{
	const char *text =
		upstream->address +
		(text_starts_with(upstream->address, HTTP_SCHEME) ? strlen(HTTP_SCHEME) : 0);
	AUTO_FREE char *host = alloc_printf("%s%s", strchr(text, ':') ? "" : "127.0.0.1:", text);
	char *colon = strrchr(host, ':'), *end;
	unsigned long port = strtoul(colon + 1, &end, 10);
	struct addrinfo *found;

	if (!port || port > UINT16_MAX || end[*end == '/'])
		return false;
	*end = *colon = '\0';
	host[strcspn(host, "]")] = '\0';
	if (getaddrinfo(host + (*host == '['), colon + 1,
			&(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found))
		return false;

	const struct addrinfo *chosen = found;

	for (const struct addrinfo *other = found->ai_next; other; other = other->ai_next)
		if (other->ai_family == AF_INET && chosen->ai_family != AF_INET)
			chosen = other;
	upstream->port = port;
	upstream->address_bytes = chosen->ai_addrlen;
	memcpy(&upstream->socket_address, chosen->ai_addr, chosen->ai_addrlen);
	getnameinfo(chosen->ai_addr, chosen->ai_addrlen, upstream->host, sizeof(upstream->host),
		    NULL, 0, NI_NUMERICHOST);
	freeaddrinfo(found);
	return true;
}

static bool is_the_proxy(const struct routes *routes, const struct upstream *upstream)
{
	struct upstream proxy = {.address = routes->config.listen};

	if (!proxy.address || !resolve(&proxy) || proxy.port != upstream->port)
		return false;

	bool listens_everywhere = !strcmp(proxy.host, "0.0.0.0") || !strcmp(proxy.host, "::");

	return !strcmp(proxy.host, upstream->host) ||
	       (listens_everywhere &&
		(text_starts_with(upstream->host, "127.") || !strcmp(upstream->host, "::1")));
}

static struct upstream *add_upstream(struct routes *routes, struct route *route,
				     const char *address, double slots, int line,
				     struct error *error)
{
	struct upstream *upstream = alloc_zeroed(1, sizeof(*upstream));

	upstream->address = address ?: "";
	upstream->back_end = (struct back_end){&route->application, .slots = slots};
	array_push(&route->application.back_ends, {&upstream->back_end});
	if (!resolve(upstream))
		refuse(routes, line, "this back end's `address` is missing or cannot be resolved",
		       "Write it like 9001 or 10.1.0.7:9001, with no path. The server must speak "
		       "plain HTTP.",
		       error);
	else if (is_the_proxy(routes, upstream))
		refuse(routes, line, "this back end is the dispatcher itself",
		       "Give the address of the server that does the work.", error);
	else
		return upstream;
	return NULL;
}

static bool add_cpu(struct routes *routes, struct route *route,
		    const struct cpu_back_end_config *config, struct error *error)
{
	int line = LINE_OF(routes, config);
	struct upstream *upstream = add_upstream(routes, route, config->address,
						 slots_of(routes, &config->slots), line, error);
	struct container_config container; /* borrows its texts */

	if (!upstream || (!config->container && !config->cgroup))
		return upstream;
	schema_init(container_config_schema(), &container);
	container.container = config->container;
	container.cgroup = config->cgroup;
	container.priority = config->priority;
	container.min_cores = config->min_cores;
	container.max_cores = config->max_cores;
	container.response_time = route->application.goal_s;
	container.percentile = GOAL_PERCENTILE;
	container.proxy = &upstream->counters;
	return node_settings_add(&routes->node, &routes->document, &container, line, error);
}

static bool add_fast(struct routes *routes, struct route *route,
		     const struct fast_back_end_config *config, struct error *error)
{
	int line = LINE_OF(routes, config);
	struct upstream *upstream = add_upstream(routes, route, config->address, 1, line, error);

	if (!upstream)
		return false;

	const char *name = config->device ?: upstream->address;
	struct shared_device *device = find_device(routes, name);

	if (!device && config->device && routes->config.devices.items)
		return refuse(routes, line, "this device is not among the `devices`",
			      "Correct its name, or add it there.", error);
	upstream->back_end.device = device ?: add_device(routes, name, 1);
	upstream->back_end.slots = upstream->back_end.device->slots;
	return true;
}

static char *path_of(const struct routes *routes, const char *configured, const char *name)
{
	const char *given = configured ?: routes->config.applications.count == 1 ? "" : name;
	char *path = alloc_printf("/%s", given + (*given == '/'));

	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
		path[end - 1] = '\0';
	return path;
}

static bool add_route(struct routes *routes, const struct application_config *config,
		      struct error *error)
{
	struct route *route = alloc_zeroed(1, sizeof(*route));
	int line = LINE_OF(routes, config);
	bool is_repeated = false;

	route->context = routes->context;
	route->name = config->name ?: "";
	route->path = path_of(routes, config->path, route->name);
	route->most_queued = config->queue;
	route->application.goal_s = config->response_time;
	TAILQ_INIT(&route->application.queue);
	array_each (other, &routes->applications)
		is_repeated |= !strcmp(ROUTE_OF(*other)->name, route->name) ||
			       !strcmp(ROUTE_OF(*other)->path, route->path);
	array_push(&routes->applications, {&route->application});
	if (!config->name || isnan(config->response_time))
		return refuse(routes, line, "an application needs a `name` and a `response_time`",
			      "Add the missing key.", error);
	if (is_repeated)
		return refuse(routes, line, "another application has this name or path",
			      "Give each application its own `name` and `path`.", error);
	array_each (cpu, &config->cpu)
		if (!add_cpu(routes, route, cpu, error))
			return false;
	array_each (fast, &config->fast)
		if (!add_fast(routes, route, fast, error))
			return false;
	return route->application.back_ends.count ||
	       refuse(routes, line, "this application has no back end",
		      "List at least one under `cpu` or `fast`.", error);
}

bool routes_read(struct routes *routes, struct control_context *context, const char *path,
		 struct error *error)
{
	struct document *document = &routes->document;
	struct dispatch_config *config = &routes->config;

	*routes = (struct routes){.context = context};
	schema_init(dispatch_config_schema(), config);
	if (!document_read(document, path, error) ||
	    !document_decode(document, dispatch_config_schema(), config, error))
		return false;
	array_each (device, &config->devices) {
		if (!device->name || find_device(routes, device->name))
			return refuse(routes, LINE_OF(routes, device),
				      "each device needs a unique `name`",
				      "Add or change this device's name.", error);
		add_device(routes, device->name, slots_of(routes, &device->slots));
	}
	array_each (application, &config->applications)
		if (!add_route(routes, application, error))
			return false;
	if (!config->listen || !routes->applications.count)
		return refuse(routes, 0, "the config needs `listen` and some `applications`",
			      "See `whorl dispatch --help` for an example.", error);
	return node_settings_finish(&routes->node, document, &config->capacity, &config->interval,
				    error);
}

void routes_free(struct routes *routes)
{
	array_each (application, &routes->applications) {
		array_each (back_end, &(*application)->back_ends)
			free(*back_end);
		array_free(&(*application)->back_ends);
		free(ROUTE_OF(*application)->path);
		free(*application);
	}
	array_each (device, &routes->devices)
		free(*device);
	array_free(&routes->applications);
	array_free(&routes->devices);
	array_free(&routes->node.containers);
	schema_clear(dispatch_config_schema(), &routes->config);
	document_free(&routes->document);
}

struct route *routes_find(const struct routes *routes, const char *path)
{
	struct route *best = NULL;

	array_each (application, &routes->applications) {
		struct route *route = ROUTE_OF(*application);
		size_t length = strlen(route->path);

		/* Model servers use paths such as /model:predict. */
		if (!strncmp(path, route->path, length) &&
		    (length == 1 || strchr("/:", path[length])) &&
		    (!best || length > strlen(best->path)))
			best = route;
	}
	return best;
}

static void add_upstream_metrics(const struct upstream *upstream, const char *application,
				 struct metric_set *set)
{
	const struct shared_device *device = upstream->back_end.device;
	AUTO_FREE char *address = text_reversible(upstream->address);
	AUTO_FREE char *device_name = text_reversible(device ? device->name : "cpu");
	const struct metric_row rows[] = {
		{{"up", "Whether the back end gets requests.", 1}, !upstream->is_shown_down},
		{{"answers_total", "Requests that the back end answered.", 1}, upstream->answers},
		{{"failures_total",
		  "Requests that the back end failed, and connections that it refused.", 1},
		 upstream->failures},
	};

	metrics_add_rows(set, "dispatch_back_end", rows, COUNT_OF(rows),
			 METRIC_LABELS("back_end", address, "device", device_name, "application",
				       application));
}

void routes_add_metrics(const struct routes *routes, struct metric_set *set)
{
	array_each (application, &routes->applications) {
		const struct route *route = ROUTE_OF(*application);
		AUTO_FREE char *name = text_reversible(route->name);
		const struct metric_row rows[] = {
			{{"queued_requests", "Requests that wait for a back end.", 1},
			 route->queued},
			{{"answers_total", "Requests that a back end answered.", 1},
			 route->answers},
			{{"violations_total", "Answered requests that took longer than the goal.",
			  1},
			 route->late},
			{{"refusals_total", "Requests that got 503 and reached no back end.", 1},
			 route->refusals},
			{{"failures_total", "Requests that got 502 or 504, and may have run.", 1},
			 route->failures},
		};

		metrics_add_rows(set, "dispatch", rows, COUNT_OF(rows),
				 METRIC_LABELS("application", name));
		array_each (back_end, &route->application.back_ends)
			add_upstream_metrics(UPSTREAM_OF(*back_end), name, set);
	}
}
