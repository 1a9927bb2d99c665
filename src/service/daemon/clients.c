#include "service/daemon/clients.h"

#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/message.h"

/* A run of short jobs should not attach the hooks anew for each. */
#define DETACH_AFTER_NS (3 * SECOND_NS)
/*
 * A nested recording ends after this many walks without threads. One walk can miss a thread that is
 * changing its state.
 */
#define EMPTY_UPDATES 2

static struct user_account *open_account(struct daemon *daemon, uid_t user)
{
	struct user_account *account = map_find(&daemon->accounts, &user);

	if (account)
		return account;
	account = map_obtain(&daemon->accounts, &user);
	account->events = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(daemon->events, EPOLL_CTL_ADD, account->events,
		  &(struct epoll_event){EPOLLIN, {.ptr = account}});
	return account;
}

struct client *client_admit(struct daemon *daemon, int socket, uid_t user, pid_t pid,
			    struct error *error)
{
	const struct user_account *known = map_find(&daemon->accounts, &user);

	if (known && known->clients >= daemon->options->max_recordings) {
		error_set(error, "you have %zu recordings on this node, which is the limit",
			  known->clients);
		error_remedy(
			error,
			"Wait for one to end, or ask an administrator to raise --max-recordings.");
		return NULL;
	}
	if (daemon->clients.count >= MAX_SHARED_RECORDINGS) {
		error_set(error, "it has reached its limit on simultaneous recordings");
		error_remedy(error, "Wait for one to end.");
		return NULL;
	}

	struct client *client = alloc_zeroed(1, sizeof(*client));
	struct user_account *account = open_account(daemon, user);

	*client = (struct client){daemon, account, pid, socket,
				  .outbox.tally = &account->queued_bytes};
	account->clients++;
	array_push(&daemon->clients, {client});
	if (epoll_ctl(account->events, EPOLL_CTL_ADD, socket,
		      &(struct epoll_event){EPOLLIN, {.ptr = client}}))
		client_disconnect(client);
	return client;
}

bool daemon_is_on(const struct daemon *daemon, struct error *error)
{
	if (access(daemon->options->off_switch, F_OK))
		return true;
	error_set(error, "an administrator has switched recording off");
	return error_remedy(error, "Recording resumes when an administrator removes %s.",
			    daemon->options->off_switch);
}

static void fill_refusal(struct daemon_answer *answer, const struct error *refusal)
{
	snprintf(answer->refusal, sizeof(answer->refusal), "%.*s", (int)sizeof(answer->refusal) - 1,
		 refusal->cause);
	snprintf(answer->remedy, sizeof(answer->remedy), "%.*s", (int)sizeof(answer->remedy) - 1,
		 refusal->remedy);
}

/* Even the padding must be cleared, or it would leak the daemon's stack. */
static void begin_answer(struct daemon_answer *answer, size_t size)
{
	memset(answer, 0, sizeof(*answer));
	answer->type = MESSAGE_ANSWER;
	answer->size = size;
}

void daemon_refuse(struct daemon *daemon, int socket, const struct error *refusal)
{
	struct daemon_answer answer;

	begin_answer(&answer, SHORT_ANSWER_BYTES);
	fill_refusal(&answer, refusal);
	message_send(socket, &answer, answer.size, NULL);
	daemon->metrics_table->refused++;
}

static bool is_within(const struct client *client, const struct client *outer)
{
	while (client && client != outer)
		client = client->outer;
	return client;
}

static struct recording_losses losses_of(const struct client *client)
{
	struct recording_losses sum = client->dropped;

	array_each (other, &client->daemon->clients)
		if ((*other)->recording && is_within(*other, client))
			losses_add(&sum,
				   probes_losses(client->daemon->probes, (*other)->recording));
	return sum;
}

/* Nothing may follow an answer in its packet, since the recorder acts on it first. */
static void post(struct client *client, struct daemon_answer *answer)
{
	if (client->socket < 0)
		return;
	answer->interrupt_ns = client->daemon->interrupt_ns;
	outbox_add(&client->outbox, answer, answer->size);
	outbox_end_packet(&client->outbox);
	client_send(client);
}

void client_answer(struct client *client, const struct error *refusal)
{
	struct daemon_answer answer;

	begin_answer(&answer, SHORT_ANSWER_BYTES);
	if (refusal)
		fill_refusal(&answer, refusal);
	client->daemon->metrics_table->refused += refusal != NULL;
	if (client->awaits_update) {
		client->reported_losses = losses_of(client);
		client->reported_skipped =
			probes_skipped_calls(client->daemon->probes, client->level) -
			client->skipped_before;
	}
	answer.losses = client->reported_losses;
	answer.skipped_calls = client->reported_skipped;
	post(client, &answer);
}

void client_note_begin(struct client *client, uint32_t recording, enum level level,
		       int64_t start_ns)
{
	struct daemon *daemon = client->daemon;
	struct daemon_answer answer;

	client->recording = recording;
	client->level = level;
	client->begun_ns = start_ns;
	client->skipped_before = probes_skipped_calls(daemon->probes, level);
	daemon->next_collection_ns = 0;
	daemon->metrics_table->begun++;
	daemon->metrics_table->recordings++;
	begin_answer(&answer, sizeof(answer));
	answer.start_ns = start_ns;
	answer.level = level;
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		snprintf(answer.absences[hook], sizeof(answer.absences[hook]), "%s",
			 probes_absence(daemon->probes, level, hook) ?: "");
	post(client, &answer);
}

void client_send(struct client *client)
{
	if (client->socket < 0)
		return;
	if (!outbox_send(&client->outbox, client->socket)) {
		client_disconnect(client);
		return;
	}

	bool is_blocked = client->outbox.first;

	/* While the client does not read its answers, its requests are not read either. */
	if (is_blocked != client->is_blocked)
		epoll_ctl(client->account->events, EPOLL_CTL_MOD, client->socket,
			  &(struct epoll_event){is_blocked ? EPOLLOUT : EPOLLIN, {.ptr = client}});
	client->is_blocked = is_blocked;
}

void client_disconnect(struct client *client)
{
	if (client->socket < 0)
		return;
	/* A recorder that is being started may still have a copy of the socket. */
	epoll_ctl(client->account->events, EPOLL_CTL_DEL, client->socket, NULL);
	close(client->socket);
	client->socket = -1;
	client->awaits_flush = client->awaits_update = false;
	outbox_clear(&client->outbox);
	metrics_table_leave(&client->entry);
}

static bool is_needed(const struct client *client)
{
	return client->socket >= 0 || (client->outer && client->empty_updates < EMPTY_UPDATES);
}

static void end_recording(struct client *client)
{
	struct daemon *daemon = client->daemon;
	struct recording_losses lost = probes_losses(daemon->probes, client->recording);

	for (struct client *outer = client->outer; outer; outer = outer->outer)
		losses_add(&outer->dropped, lost);
	array_each (other, &daemon->clients)
		if ((*other)->outer == client)
			(*other)->outer = client->outer;
	probes_end(daemon->probes, client->recording);
	daemon->metrics_table->recordings--;
	daemon->needs_update = true;
	daemon->detach_at_ns = daemon->detach_at_ns ?: clock_now_ns() + DETACH_AFTER_NS;
}

static void release(struct daemon *daemon, size_t index)
{
	struct client *client = daemon->clients.items[index];
	struct user_account *account = client->account;

	daemon->clients.items[index] = daemon->clients.items[--daemon->clients.count];
	if (client->recording)
		end_recording(client);
	array_free(&client->forgotten);
	free(client);
	account->clients--;
}

void daemon_release_clients(struct daemon *daemon)
{
	/* One may have been needed only by another that has just gone. */
	for (size_t before = 0; before != daemon->clients.count;) {
		before = daemon->clients.count;
		for (size_t index = before; index--;)
			if (!is_needed(daemon->clients.items[index]))
				release(daemon, index);
	}

	/*
	 * A user's account is kept until their token bucket is full again, even with no
	 * connections.
	 */
	map_for_each (struct user_account, account, &daemon->accounts) {
		if (account->clients || account->bucket.full_at_ns > clock_now_ns())
			continue;
		epoll_ctl(daemon->events, EPOLL_CTL_DEL, account->events, NULL);
		close_descriptor(&account->events);
		map_remove(&daemon->accounts, account);
	}
}
