#include "service/daemon/publisher.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/message.h"
#include "base/privileges.h"
#include "base/thread.h"
#include "formats/otlp/post.h"
#include "formats/scrape.h"
#include "service/daemon/exporter.h"

struct publisher {
	const struct daemon_options *options;
	const struct metrics_table *metrics_table;
	struct scrape scrape;
	struct otlp_endpoint endpoint;
};

static void read_table(void *context, struct metric_set *set)
{
	exporter_add_metrics(((struct publisher *)context)->metrics_table, set);
}

static void *serve(void *context)
{
	struct publisher *publisher = context;
	struct event_base *base = alloc_checked(event_base_new());

	scrape_serve(&publisher->scrape, base, read_table, publisher);
	event_base_dispatch(base);
	return NULL;
}

static void *keep_sending(void *context)
{
	struct publisher *publisher = context;
	char host[HOST_NAME_MAX + 1] = "";
	struct error error;
	bool has_failed = false;

	gethostname(host, sizeof(host) - 1);

	AUTO_JSON json_t *resource =
		json_pack("{s:s, s:o, s:o}", "service.name", "whorl", "host.name", json_text(host),
			  "service.instance.id", json_text(host));

	otlp_add_given_attributes(resource);
	for (;;) {
		poll(NULL, 0, fmin(publisher->options->otlp_interval_s * 1000, INT_MAX));

		CLEANUP(metrics_free) struct metric_set set = {0};

		exporter_add_metrics(publisher->metrics_table, &set);

		AUTO_JSON json_t *request =
			metrics_as_otlp(&set, resource, clock_read_ns(CLOCK_REALTIME));
		AUTO_FREE char *text = alloc_checked(json_dumps(request, JSON_COMPACT));
		int64_t rejected = publisher->endpoint.rejected;
		bool is_sent = otlp_post(&publisher->endpoint, text, strlen(text), &error);

		rejected = publisher->endpoint.rejected - rejected;
		if (rejected)
			is_sent = error_set(&error, "%s rejected %" PRId64 " data points",
					    publisher->endpoint.safe_url, rejected);

		/* The totals are cumulative, so nothing but time is lost. */
		if (!is_sent && !has_failed)
			log_warning("%s; the daemon will keep trying", error.cause);
		has_failed = !is_sent;
	}
	return NULL;
}

__attribute__((noreturn)) static void publish(struct publisher *publisher, pid_t daemon)
{
	pthread_t sender, server;

	setpriority(PRIO_PROCESS, 0, 0);
	prctl(PR_SET_NAME, "whorl-metrics");
	if (!privileges_drop_all() || mprotect((void *)publisher->metrics_table,
					       sizeof(*publisher->metrics_table), PROT_READ)) {
		log_warning("metrics are off, because their process cannot drop its privileges: %s",
			    strerror(errno));
		_exit(1);
	}

	/* The daemon may not signal another user's process, so this one watches for its end. */
	AUTO_CLOSE int parent = process_descriptor(daemon);

	if (publisher->options->otlp_url)
		thread_start(&sender, keep_sending, publisher);
	if (publisher->options->metrics_address)
		thread_start(&server, serve, publisher);
	while (parent >= 0 && getppid() == daemon && !descriptor_await(parent, INT_MAX))
		continue;
	_exit(0);
}

bool publisher_start(const struct daemon_options *options,
		     const struct metrics_table *metrics_table, struct error *error)
{
	struct publisher publisher = {options, .metrics_table = metrics_table};
	pid_t daemon = getpid(), child = -1;
	bool is_ready = scrape_open(&publisher.scrape, options->metrics_address,
				    options->token_path, error) &&
			(!options->otlp_url || endpoint_open(&publisher.endpoint, OTLP_METRICS,
							     options->otlp_url, error));

	if (is_ready && (options->metrics_address || options->otlp_url) && (child = fork()) < 0)
		is_ready = error_system(error, "cannot start a process for the metrics");
	if (!child)
		publish(&publisher, daemon);
	endpoint_close(&publisher.endpoint);
	scrape_close(&publisher.scrape);
	return is_ready;
}
