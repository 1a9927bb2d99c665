#include "service/daemon/requests.h"

#include <errno.h>

#include "base/message.h"
#include "service/daemon/clients.h"
#include "service/daemon/forwarding.h"

#define MAX_CLAIMS 8192
#define MAX_FORGOTTEN 16384

static bool begin(struct client *client, const struct daemon_request *request, struct error *error)
{
	struct daemon *daemon = client->daemon;

	if (!cgroup_scope_contains(&daemon->scope, client->pid)) {
		error_set(error, "it serves only the cgroup %s", daemon->scope.path);
		return error_remedy(error, "Run the job there.");
	}

	uint32_t recording =
		daemon_is_on(daemon, error)
			? probes_begin(daemon->probes, request->amount, client->account->user,
				       request->id_namespace, client_sink(client), error)
			: 0;

	if (recording)
		client_note_begin(client, recording, request->amount, clock_now_ns());
	return recording;
}

static bool claim(struct client *client, enum claim_kind kind, const struct passed *passed,
		  struct error *error)
{
	struct daemon *daemon = client->daemon;
	pid_t pid = passed->count == 1 ? peer_process(passed->descriptors[0], client->account->user,
						      &daemon->scope)
				       : 0;

	if (pid && client->claims++ < MAX_CLAIMS)
		return probes_claim(daemon->probes, client->recording, pid, kind, error);
	error_set(error, "the process is not yours, or the daemon cannot see it");
	return error_remedy(error, "If /proc is mounted with hidepid, the daemon must be in the "
				   "group that may see all processes.");
}

/* The probes check who owns each thread, and allow for rootless containers. */
static bool adopt(struct client *client, const struct passed *passed, struct error *error)
{
	pid_t found[MAX_PASSED];
	pid_list pids = {found, 0, 0};

	for (size_t i = 0; i < passed->count; i++)
		if ((found[pids.count] =
			     peer_process(passed->descriptors[i], 0, &client->daemon->scope)))
			pids.count++;
	return probes_adopt(client->daemon->probes, client->recording, &pids, error);
}

static bool is_well_formed(const struct client *client, const struct daemon_request *request)
{
	switch (request->kind) {
	case REQUEST_BEGIN:
		return !client->recording && request->amount >= 0 && request->amount < LEVEL_COUNT;
	case REQUEST_CLAIM:
		return client->recording && (request->amount == CLAIM_NEXT_CHILD ||
					     request->amount == CLAIM_NEXT_PROGRAM);
	case REQUEST_FORGET:
		return client->recording && request->amount >= 0 &&
		       request->amount <= FORGOTTEN_PER_REQUEST;
	default:
		return client->recording && request->kind < REQUEST_KINDS;
	}
}

static void take(struct client *client, const struct daemon_request *request,
		 const struct passed *passed)
{
	struct daemon *daemon = client->daemon;
	struct error error;

	switch (request->kind) {
	case REQUEST_BEGIN:
		if (begin(client, request, &error))
			break;
		client_answer(client, &error);
		client_disconnect(client);
		break;
	case REQUEST_CLAIM:
		client_answer(client,
			      claim(client, request->amount, passed, &error) ? NULL : &error);
		break;
	case REQUEST_ADOPT:
		client_answer(client, adopt(client, passed, &error) ? NULL : &error);
		break;
	case REQUEST_FLUSH:
		client->awaits_flush = true;
		daemon->next_collection_ns = 0;
		break;
	case REQUEST_UPDATE:
		client->awaits_update = daemon->needs_update = true;
		client->update_since_ns = request->amount;
		break;
	case REQUEST_PERIOD:
		client->period_ns = MAX(request->amount, 0);
		probes_set_period(daemon->probes, client->recording, client->period_ns);
		break;
	case REQUEST_FORGET:
		for (int i = 0; i < request->amount && client->forgotten.count < MAX_FORGOTTEN; i++)
			array_push(&client->forgotten, {request->processes[i]});
		break;
	default:
		/* A nested recording's work is already in the enclosing one's metrics. */
		if (!client->outer)
			metrics_table_update(daemon->metrics_table, &client->entry,
					     client->account->user, &request->meters);
	}
}

void client_serve(struct client *client)
{
	CLEANUP(passed_close) struct passed passed = {0};
	struct daemon_request request = {0};
	struct error error;

	if (client->is_blocked || client->socket < 0) {
		client_send(client);
		return;
	}

	ssize_t size = message_receive(client->socket, &request, sizeof(request), &passed);

	if (size < 0 && errno == EAGAIN)
		return;
	if (size == sizeof(request) && request.version == WIRE_VERSION &&
	    is_well_formed(client, &request)) {
		take(client, &request, &passed);
		return;
	}
	if (size > 0) {
		error_set(&error,
			  "it is version " WHORL_VERSION ", and does not understand this whorl");
		error_remedy(&error, "Use the whorl that was installed with it, or ask an "
				     "administrator to restart it.");
		client_answer(client, &error);
	}
	client_disconnect(client);
}
