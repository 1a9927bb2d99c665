#include "control/dispatch/routes.h"

#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "formats/metrics.h"

#define USUAL_QUEUE 100
#define USUAL_TIMEOUT_S 60
#define USUAL_BODY_BYTES (64 << 20)
#define MOST_SLOTS 4096
#define HTTP_SCHEME "http://"

const struct value_rule dispatch_rules[] = {
	{"", VALUE_SECTION, NULL},
	NODE_RULES,
	{"listen", VALUE_LINE, NULL},
	{"timeout", VALUE_INTERVAL, NULL},
	{"max_body", VALUE_BYTES, NULL},
	{"devices", VALUE_LIST, NULL},
	{"devices[]", VALUE_SECTION, "name"},
	{"devices[].name", VALUE_LINE, NULL},
	{"devices[].slots", VALUE_COUNT, NULL},
	{"applications", VALUE_LIST, NULL},
	{"applications[]", VALUE_SECTION, NULL},
	{"applications[].name", VALUE_LINE, NULL},
	{"applications[].path", VALUE_LINE, NULL},
	{"applications[].response_time", VALUE_INTERVAL, NULL},
	{"applications[].queue", VALUE_COUNT, NULL},
	{"applications[].cpu", VALUE_LIST, NULL},
	{"applications[].cpu[]", VALUE_SECTION, "address"},
	{"applications[].cpu[].address", VALUE_LINE, NULL},
	{"applications[].cpu[].slots", VALUE_COUNT, NULL},
	CONTAINER_RULES("applications[].cpu[]."),
	{"applications[].fast", VALUE_LIST, NULL},
	{"applications[].fast[]", VALUE_SECTION, "address"},
	{"applications[].fast[].address", VALUE_LINE, NULL},
	{"applications[].fast[].device", VALUE_LINE, NULL},
	{0},
};

static bool refuse(const struct routes *routes, const json_t *value, const char *cause,
		   const char *remedy, struct error *error)
{
	document_refuse(&routes->document, value, error, "%s", cause);
	return error_remedy(error, "%s", remedy);
}

static struct device *find_device(const struct routes *routes, const char *name)
{
	array_each (device, &routes->devices)
		if (!strcmp((*device)->name, name))
			return *device;
	return NULL;
}

static struct device *add_device(struct routes *routes, const char *name, double slots)
{
	return *array_push(&routes->devices,
			   {alloc_copy(&(struct device){name, fmin(slots, MOST_SLOTS), 0},
				       sizeof(struct device))});
}

/* Names are looked up once, since the front must never wait for that. */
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

static bool is_the_front(const struct routes *routes, const struct upstream *upstream)
{
	struct upstream front = {.address = routes->listen};

	if (!front.address || !resolve(&front) || front.port != upstream->port)
		return false;

	bool listens_everywhere = !strcmp(front.host, "0.0.0.0") || !strcmp(front.host, "::");

	return !strcmp(front.host, upstream->host) ||
	       (listens_everywhere &&
		(text_starts_with(upstream->host, "127.") || !strcmp(upstream->host, "::1")));
}

static struct upstream *add_upstream(struct routes *routes, struct route *route,
				     const json_t *section, struct error *error)
{
	struct upstream *upstream = alloc_zeroed(1, sizeof(*upstream));

	upstream->address = json_text_at(section, "address") ?: "";
	upstream->back_end = (struct back_end){
		&route->application,
		.slots = fmin(either(json_number_at(section, "slots"), 1), MOST_SLOTS)};
	array_push(&route->application.back_ends, {&upstream->back_end});
	if (!resolve(upstream))
		refuse(routes, section, "a back end needs an `address` that can be found",
		       "Write it like 9001 or 10.1.0.7:9001, with no path. It is spoken to in "
		       "plain HTTP.",
		       error);
	else if (is_the_front(routes, upstream))
		refuse(routes, section, "this back end is the dispatcher itself",
		       "Give the address of the server that does the work.", error);
	else
		return upstream;
	return NULL;
}

static bool add_cpu(struct routes *routes, struct route *route, const json_t *section,
		    struct error *error)
{
	struct upstream *upstream = add_upstream(routes, route, section, error);

	if (!upstream || (!json_at(section, "container") && !json_at(section, "cgroup")))
		return upstream;

	struct terms *terms = terms_add(&routes->node, &routes->document, section, error);

	if (terms) {
		terms->response_s = route->application.goal_s;
		terms->feed = &upstream->feed;
	}
	return terms;
}

static bool add_fast(struct routes *routes, struct route *route, const json_t *section,
		     struct error *error)
{
	struct upstream *upstream = add_upstream(routes, route, section, error);

	if (!upstream)
		return false;

	const char *name = json_text_at(section, "device");
	struct device *device = find_device(routes, name ?: upstream->address);

	if (!device && name && json_at(routes->document.root, "devices"))
		return refuse(routes, section, "that device is not among the `devices`",
			      "Correct its name, or add it there.", error);
	upstream->back_end.device = device ?: add_device(routes, name ?: upstream->address, 1);
	upstream->back_end.slots = upstream->back_end.device->slots;
	return true;
}

static char *path_of(const struct routes *routes, const json_t *section, const char *name)
{
	bool is_alone = json_array_size(json_at(routes->document.root, "applications")) == 1;
	const char *given = json_text_at(section, "path") ?: is_alone ? "" : name;
	char *path = alloc_printf("/%s", given + (*given == '/'));

	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
		path[end - 1] = '\0';
	return path;
}

static bool add_route(struct routes *routes, const json_t *section, struct error *error)
{
	struct route *route = alloc_zeroed(1, sizeof(*route));
	bool is_repeated = false;

	route->name = json_text_at(section, "name") ?: "";
	route->path = path_of(routes, section, route->name);
	route->most_queued = either(json_number_at(section, "queue"), USUAL_QUEUE);
	route->application.goal_s = json_number_at(section, "response_time");
	TAILQ_INIT(&route->application.queue);
	array_each (other, &routes->applications)
		is_repeated |= !strcmp(ROUTE_OF(*other)->name, route->name) ||
			       !strcmp(ROUTE_OF(*other)->path, route->path);
	array_push(&routes->applications, {&route->application});
	if (!*route->name || isnan(route->application.goal_s))
		return refuse(routes, section,
			      "an application needs a `name` and a `response_time`",
			      "Add what is missing.", error);
	if (is_repeated)
		return refuse(routes, section, "another application has this name or path",
			      "Give each its own.", error);
	each_item (cpu, json_at(section, "cpu"))
		if (!add_cpu(routes, route, cpu, error))
			return false;
	each_item (fast, json_at(section, "fast"))
		if (!add_fast(routes, route, fast, error))
			return false;
	return route->application.back_ends.count ||
	       refuse(routes, section, "this application has no back end",
		      "List some under `cpu` or `fast`.", error);
}

bool routes_read(struct routes *routes, const char *path, struct error *error)
{
	struct document *document = &routes->document;

	if (!document_read(document, path, error) ||
	    !document_check(document, dispatch_rules, error))
		return false;
	routes->listen = json_text_at(document->root, "listen");
	routes->timeout_s = either(json_number_at(document->root, "timeout"), USUAL_TIMEOUT_S);
	routes->most_body_bytes =
		either(document_bytes(document->root, "max_body"), USUAL_BODY_BYTES);
	each_item (device, json_at(document->root, "devices")) {
		const char *name = json_text_at(device, "name");

		if (!name || find_device(routes, name))
			return refuse(routes, device, "a device needs a `name` of its own",
				      "Give it one.", error);
		add_device(routes, name, either(json_number_at(device, "slots"), 1));
	}
	each_item (section, json_at(document->root, "applications"))
		if (!add_route(routes, section, error))
			return false;
	if (!routes->listen || !routes->applications.count)
		return refuse(routes, NULL, "a dispatcher needs `listen` and some `applications`",
			      "See `whorl dispatch --help`.", error);
	return terms_settle(&routes->node, document, error);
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
	document_free(&routes->document);
}

struct route *routes_find(const struct routes *routes, const char *path)
{
	struct route *best = NULL;

	array_each (application, &routes->applications) {
		struct route *route = ROUTE_OF(*application);
		size_t length = strlen(route->path);

		/* Model servers put a verb after a colon. */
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
	const struct device *device = upstream->back_end.device;
	AUTO_FREE char *address = text_reversible(upstream->address);
	AUTO_FREE char *device_name = text_reversible(device ? device->name : "cpu");
	const struct metric_row rows[] = {
		{{"up", "Whether the back end gets requests.", 1}, !upstream->is_shown_down},
		{{"answers_total", "Requests that it answered.", 1}, upstream->answers},
		{{"failures_total", "Those that it did not, and refused connections.", 1},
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
			{{"violations_total", "Those that took longer than the goal.", 1},
			 route->late},
			{{"refusals_total", "Requests that got 503, and were sent nowhere.", 1},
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
