#include "service/daemon/daemon.h"

#include <math.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "service/daemon/clients.h"
#include "service/daemon/forwarding.h"
#include "service/daemon/publisher.h"
#include "service/daemon/requests.h"
#include "service/daemon/startup.h"

/*
 * These match a recorder's own ticks: a young job has short processes, whose mappings must be read
 * in time.
 */
#define MIN_PAUSE_NS (10 * MILLISECOND_NS)
#define MAX_PAUSE_NS (100 * MILLISECOND_NS)
#define PAUSES_PER_AGE 20
#define EVENTS_PER_TURN 32
/* Each request also costs a turn of the loop. */
#define MIN_REQUEST_NS (30 * MICROSECOND_NS)
#define SHUTDOWN_NS (500 * MILLISECOND_NS)

static void accept_some(struct daemon *daemon)
{
	for (int i = 0, socket; i < EVENTS_PER_TURN &&
				(socket = accept4(daemon->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
	     i++) {
		struct ucred peer;
		struct error error = {0};

		if (!getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer,
				&(socklen_t){sizeof(peer)}) &&
		    client_admit(daemon, socket, peer.uid, peer.pid, &error))
			continue;
		daemon_refuse(daemon, socket, &error);
		close(socket);
	}
}

static void serve_account(struct user_account *account)
{
	struct epoll_event events[EVENTS_PER_TURN];
	int count = epoll_wait(account->events, events, EVENTS_PER_TURN, 0);

	for (int i = 0; i < count && token_bucket_ready_ns(&account->bucket) <= clock_now_ns();
	     i++) {
		struct client *client = events[i].data.ptr;
		bool only_sends = client->is_blocked;
		int64_t before_ns = token_bucket_clock_ns();

		client_serve(client);

		int64_t cost_ns = token_bucket_clock_ns() - before_ns;

		if (!only_sends)
			token_bucket_spend(&account->bucket, MAX(cost_ns, MIN_REQUEST_NS));
	}
}

/*
 * Stops reading the requests of users who have used up their share of the daemon's time, and
 * resumes the others. Returns when to look again.
 */
static int64_t throttle_users(struct daemon *daemon)
{
	int64_t now_ns = clock_now_ns(), next_ns = INT64_MAX;
	size_t queued_bytes = 0;

	map_for_each (struct user_account, account, &daemon->accounts) {
		int64_t ready_ns = token_bucket_ready_ns(&account->bucket);
		bool must_throttle = ready_ns > now_ns;

		if (must_throttle != account->is_throttled)
			epoll_ctl(daemon->events, EPOLL_CTL_MOD, account->events,
				  &(struct epoll_event){must_throttle ? 0 : EPOLLIN,
							{.ptr = account}});
		account->is_throttled = must_throttle;
		if (must_throttle)
			next_ns = MIN(next_ns, ready_ns + MIN_PAUSE_NS);
		queued_bytes += account->queued_bytes;
	}
	daemon->metrics_table->queued_bytes = queued_bytes;
	return next_ns;
}

static void collect(struct daemon *daemon)
{
	const struct client *any_active = NULL;

	probes_collect(daemon->probes);

	int64_t now_ns = clock_now_ns();

	daemon->next_collection_ns = INT64_MAX;
	array_each (item, &daemon->clients) {
		struct client *client = *item;
		int64_t pause_ns =
			MIN(MAX((now_ns - client->begun_ns) / PAUSES_PER_AGE, MIN_PAUSE_NS),
			    MAX_PAUSE_NS);

		if (!client->recording)
			continue;
		/*
		 * A recording that continues only for an enclosing one takes that one's sampling
		 * period.
		 */
		if (client->socket < 0 && client->outer &&
		    client->period_ns != client->outer->period_ns)
			probes_set_period(daemon->probes, client->recording,
					  client->period_ns = client->outer->period_ns);
		if (client->awaits_flush)
			client_answer(client, NULL);
		client->awaits_flush = false;
		if (now_ns >= client->next_send_ns && !client->is_blocked) {
			client_send(client);
			client->next_send_ns = now_ns + pause_ns - MIN_PAUSE_NS / 2;
		}
		daemon->next_collection_ns = MIN(daemon->next_collection_ns, now_ns + pause_ns);
		any_active = client;
	}
	/* Setting the period again renews its jitter. */
	if (any_active)
		probes_set_period(daemon->probes, any_active->recording, any_active->period_ns);
}

/* Returns the time at which something is next due. */
static int64_t do_what_is_due(struct daemon *daemon)
{
	if (clock_now_ns() >= daemon->next_collection_ns)
		collect(daemon);
	daemon_release_clients(daemon);
	if (daemon->needs_update && clock_now_ns() >= token_bucket_ready_ns(&daemon->updates))
		daemon_update(daemon);
	if (daemon->detach_at_ns && !daemon->needs_update &&
	    clock_now_ns() >= daemon->detach_at_ns) {
		probes_detach_unused(daemon->probes);
		daemon->detach_at_ns = 0;
	}

	int64_t throttle_ns = throttle_users(daemon);
	int64_t upkeep_ns = daemon->needs_update ? token_bucket_ready_ns(&daemon->updates) : daemon->detach_at_ns ?: INT64_MAX;

	return MIN(MIN(throttle_ns, upkeep_ns), daemon->next_collection_ns);
}

static void loop(struct daemon *daemon)
{
	for (;;) {
		int64_t next_ns = do_what_is_due(daemon), now_ns = clock_now_ns();
		struct epoll_event events[EVENTS_PER_TURN];
		int count = epoll_wait(daemon->events, events, EVENTS_PER_TURN,
				       next_ns == INT64_MAX ? -1
				       : next_ns <= now_ns
					       ? 0
					       : (int)((next_ns - now_ns) / MILLISECOND_NS) + 1);

		for (int i = 0; i < count; i++) {
			void *subject = events[i].data.ptr;

			if (subject == &daemon->signals)
				return;
			if (subject == &daemon->listener)
				accept_some(daemon);
			else if (subject == daemon->probes)
				daemon->next_collection_ns = 0;
			else
				serve_account(subject);
		}
	}
}

/* Each recorder gets its job's remaining records, and then sees the socket close. */
static void shut_down(struct daemon *daemon)
{
	int64_t until_ns = clock_now_ns() + SHUTDOWN_NS;
	bool is_sent = false;

	array_each (client, &daemon->clients)
		if ((*client)->recording)
			probes_ask(daemon->probes, (*client)->recording, 0);
	probes_collect_all(daemon->probes);
	for (; !is_sent && clock_now_ns() < until_ns; usleep(1000)) {
		is_sent = true;
		array_each (client, &daemon->clients) {
			client_send(*client);
			is_sent &= !(*client)->outbox.first;
		}
	}
	array_each (client, &daemon->clients)
		client_disconnect(*client);
	daemon_release_clients(daemon);
}

static bool watch(struct daemon *daemon, int descriptor, void *subject, struct error *error)
{
	return !epoll_ctl(daemon->events, EPOLL_CTL_ADD, descriptor,
			  &(struct epoll_event){EPOLLIN, {.ptr = subject}}) ||
	       error_system(error, "cannot wait for events");
}

static int catch_stops(void)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGINT);
	sigprocmask(SIG_BLOCK, &stops, NULL);
	signal(SIGCHLD, SIG_IGN);
	return signalfd(-1, &stops, SFD_CLOEXEC);
}

bool daemon_serve(const struct daemon_options *options, struct error *error)
{
	struct daemon daemon = {.options = options,
				.metrics_table = metrics_table_new(),
				.listener = -1,
				.accounts = MAP_OF(struct user_account, user),
				.max_queued_bytes = options->max_bytes / 2,
				.interrupt_ns = NAN};

	signal(SIGPIPE, SIG_IGN);
	if (!daemon.metrics_table)
		return error_system(error, "cannot allocate memory for the metrics");
	if (options->cgroup && !cgroup_scope_find(&daemon.scope, options->cgroup, error))
		return false;

	/* The publisher starts first, so that it inherits none of the daemon's descriptors. */
	AUTO_CLOSE int lock = publisher_start(options, daemon.metrics_table, error)
				      ? daemon_take_socket_path(options->socket_path, error)
				      : -1;

	daemon.events = epoll_create1(EPOLL_CLOEXEC);
	daemon.signals = catch_stops();

	bool is_up = lock >= 0 && daemon_load_probes(&daemon, error) &&
		     daemon_listen(&daemon, error) &&
		     watch(&daemon, daemon.signals, &daemon.signals, error) &&
		     watch(&daemon, daemon.listener, &daemon.listener, error) &&
		     watch(&daemon, probes_descriptor(daemon.probes), daemon.probes, error);

	if (is_up) {
		daemon_announce(&daemon);
		loop(&daemon);
		unlink(options->socket_path);
		shut_down(&daemon);
	}
	probes_unload(daemon.probes);
	array_free(&daemon.clients);
	map_clear(&daemon.accounts);
	free(daemon.scope.path);
	close_descriptor(&daemon.listener);
	return is_up;
}
