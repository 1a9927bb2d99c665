#include "control/govern/member.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "control/decision.h"
#include "control/govern/readout.h"
#include "host/runtimes/table.h"

#define FIRST_PAUSE_S 0.25
#define LONGEST_SEARCH_PAUSE_S 4
#define LONGEST_PORT_PAUSE_S 60
#define QUOTA_CHECK_PAUSE_S 1
/* Servers keep an idle connection for longer, and may then send a farewell. */
#define LONGEST_REPLY_PAUSE_S 1
/* Of a deadline. The rest is for a job that needs more than it was thought to. */
#define PLANNED_SHARE 0.9

struct member *member_new(const struct terms *terms)
{
	struct member *member = alloc_zeroed(1, sizeof(*member));

	member->terms = terms;
	return member;
}

static void complain(struct member *member, const char *action, const struct error *error)
{
	if (member->complaint && !strcmp(member->complaint, error->cause))
		return;
	free(member->complaint);
	member->complaint = alloc_string(error->cause);
	decision_log(member->terms->name, action, NULL, "%s%s%s", error->cause,
		     *error->remedy ? ". " : "", error->remedy);
}

static char *find_container(const char *name, struct error *error)
{
	pid_t pid = runtime_find_container(name);
	AUTO_FREE char *directory = pid ? NULL : cgroup_find_container("", name, error);
	AUTO_FREE char *path = pid	   ? cgroup_cpu_path("", pid, error)
			       : directory ? cgroup_path_of("", directory)
					   : NULL;

	if (path && cgroup_cut_at_container(path))
		return TAKE(path);
	error_set(error, path ? "it has no cgroup of its own"
			      : "no running Docker or Podman container has that name or id");
	return NULL;
}

static char *find_cgroup(const char *name, struct error *error)
{
	AUTO_FREE char *directory = cgroup_resolve("", name, error);

	return directory ? cgroup_path_of("", directory) : NULL;
}

static bool is_apart(const char *path, const struct node *node, struct error *error)
{
	AUTO_FREE char *own = cgroup_cpu_path("", process_self(), error);

	if (!strcmp(path, "/") || (own && text_path_is_within(own, path)))
		return error_set(error, "whorl itself runs in cgroup %s", path);
	array_each (other, &node->members) {
		const char *taken = (*other)->controls.path;

		if (taken && (text_path_is_within(taken, path) || text_path_is_within(path, taken)))
			return error_set(error, "its cgroup overlaps that of %s",
					 (*other)->terms->name);
	}
	return true;
}

/* A second governor would take the first one's quota for the original. */
static bool claim(struct member *member, const struct node *node, struct error *error)
{
	member->claim = open(member->controls.directories[HIERARCHY_CPU], O_RDONLY | O_CLOEXEC);
	if (!node->originals->entries || !flock(member->claim, LOCK_EX | LOCK_NB))
		return true;
	close_descriptor(&member->claim);
	controls_close(&member->controls);
	return error_set(error, "another governor has its cgroup");
}

static bool find(struct member *member, struct node *node)
{
	const struct terms *terms = member->terms;
	struct error error = {.cause = "its cgroup is not visible from here"};
	AUTO_FREE char *path = terms->container ? find_container(terms->container, &error)
						: find_cgroup(terms->cgroup, &error);

	if (!path || !is_apart(path, node, &error) ||
	    !controls_open(&member->controls, "", path, &error) || !claim(member, node, &error)) {
		complain(member, "wait", &error);
		return false;
	}
	member->slot = terms->feed ? -1
				   : serving_watch(&node->serving, member->controls.id,
						   fmax(LONGEST_REPLY_PAUSE_S, terms->response_s));
	member->untimed = member->slot < 0 && !terms->feed ? node->blindness.cause : NULL;
	member->quota_cores = controls_quota_cores(&member->controls);
	member->started_s = NAN;
	member->look_pause_s = 0;
	free(TAKE(member->complaint));
	decision_log(terms->name, "govern", json_pack("{s:o}", "cgroup", json_text(path)),
		     "it runs in cgroup %s", path);
	return true;
}

static void release(struct member *member, struct node *node)
{
	if (!member->controls.path)
		return;
	readout_log_summary(member);
	originals_restore(node->originals, member->controls.directories[HIERARCHY_CPU]);
	if (member->slot >= 0)
		serving_forget(&node->serving, member->slot);
	close_descriptor(&member->claim);
	controls_close(&member->controls);
	*member = (struct member){.terms = member->terms, .complaint = member->complaint};
}

void member_free(struct member *member, struct node *node)
{
	release(member, node);
	free(member->complaint);
	free(member);
}

static void watch_ports(struct member *member, struct node *node)
{
	pid_list pids = controls_pids(&member->controls);
	struct ports found = {0}, chosen = {0};
	bool is_multiplexed = !strcmp(member->terms->protocol, "multiplexed");

	ports_find(&found, &pids);
	array_each (port, &found.list)
		if (!is_multiplexed && !found.has_virtual_machine &&
		    (!member->terms->port || port->number == member->terms->port))
			array_push(&chosen.list, *port);
	member->untimed = serving_set_ports(&node->serving, member->slot, &chosen) ? NULL
			  : is_multiplexed	      ? "its protocol is multiplexed"
			  : found.has_virtual_machine ? "it is a virtual machine"
			  : chosen.list.count	      ? "another container has the same port"
			  : member->terms->port	      ? "it does not listen on that port"
						      : "it listens on no TCP port";
	array_free(&pids);
	array_free(&found.list);
	array_free(&chosen.list);
}

const char *member_why_untimed(const struct member *member)
{
	return member->untimed
		       ?: member->gauge.is_overlapping ? "requests overlap on its connections"
						       : NULL;
}

/* Ports are sought again only while the container works and no request is seen, as that is dear. */
static void look_around(struct member *member, struct node *node, double now_s)
{
	bool is_found = member->controls.path;

	if (now_s < member->next_look_s || (is_found && !member->seen.used_cores))
		return;
	if ((is_found || find(member, node)) && member->slot >= 0 &&
	    (member->untimed || member->answers_at_look == member->gauge.whole.answers))
		watch_ports(member, node);
	member->answers_at_look = member->gauge.whole.answers;
	member->look_pause_s =
		fmin(fmax(2 * member->look_pause_s, FIRST_PAUSE_S),
		     member->controls.path ? LONGEST_PORT_PAUSE_S : LONGEST_SEARCH_PAUSE_S);
	member->next_look_s = now_s + member->look_pause_s;
}

/* A deadline counts from the start of the oldest process. */
static void find_start(struct member *member, double now_s)
{
	pid_list pids = controls_pids(&member->controls);
	double since_boot_s = seconds(clock_read_ns(CLOCK_BOOTTIME));
	struct task_stat stat;

	if (!pids.count) {
		member->started_s = NAN;
		member->used_before_s = member->gauge.last.cpu.used_s;
	}
	array_each (pid, &pids)
		if (process_stat(*pid, *pid, &stat))
			member->started_s = fmin(member->started_s,
						 now_s - (since_boot_s - seconds(stat.start_ns)));
	array_free(&pids);
}

static double work_left_s(const struct member *member)
{
	return member->terms->work_s - (member->gauge.last.cpu.used_s - member->used_before_s);
}

static void pace(struct member *member, double now_s)
{
	const struct terms *terms = member->terms;

	if (isnan(member->started_s) || !member->seen.used_cores)
		find_start(member, now_s);
	controller_pace(&member->controller, &member->seen, work_left_s(member),
			member->started_s + PLANNED_SHARE * terms->deadline_s - now_s -
				terms->off_cpu_s * work_left_s(member) / terms->work_s);
}

static void count_verdict(struct member *member)
{
	const struct observation *seen = &member->seen;
	bool is_paced = !isnan(member->terms->deadline_s);
	bool may_grow = is_paced || member->quota_cores < member->terms->ceiling_cores;

	if (isnan(seen->ratio)) {
		/* One that is no longer asked anything does not suffer. */
		member->unhelped_misses *= member->gauge.judged.seconds > 0;
		return;
	}
	member->verdicts += !is_paced;
	member->misses += !is_paced && seen->ratio > 1;
	member->unhelped_misses = seen->ratio > 1 && !(seen->was_throttled && may_grow)
					  ? member->unhelped_misses + 1
					  : 0;
}

static const struct served *served_of(const struct member *member, const struct node *node)
{
	if (member->terms->feed)
		return &member->terms->feed->served;
	return member->slot >= 0 ? &node->serving.servers[member->slot] : NULL;
}

bool member_is_overrun(const struct member *member, const struct node *node, double now_s)
{
	return member->seen.goal_s > 0 && !member->is_yielding &&
	       member->controller.wanted_cores < member->terms->ceiling_cores &&
	       controller_is_overrun(&member->controller,
				     served_of(member, node)->begun - member->gauge.served.begun,
				     fmax(now_s - member->gauge.last.time_s, member->seen.goal_s),
				     member->quota_cores);
}

/* A steady load needs no new quota, so someone else's would go unnoticed. */
static void check_quota(struct member *member, const struct node *node, double now_s)
{
	if (!node->originals->entries || (now_s < member->next_check_s && !member->is_overwritten))
		return;
	member->next_check_s = now_s + QUOTA_CHECK_PAUSE_S;
	member->quota_cores = controls_quota_cores(&member->controls);
	member->is_overwritten = originals_is_overwritten(
		node->originals, setting_of_quota(&member->controls, INFINITY));
	member->is_yielding &= member->is_overwritten;
}

bool member_observe(struct member *member, struct node *node, double now_s)
{
	const struct terms *terms = member->terms;
	const char *was_untimed = member_why_untimed(member);

	look_around(member, node, now_s);
	if (!member->controls.path)
		return false;

	struct gauge_reading reading = {
		.time_s = clock_now_s(),
		.served = served_of(member, node),
		.has_waits = member->slot >= 0,
		.has_responses = !member->untimed,
	};

	if (!controls_read(&member->controls, &reading.cpu)) {
		decision_log(terms->name, "gone", NULL, "its cgroup has been removed");
		release(member, node);
		return false;
	}
	check_quota(member, node, now_s);

	bool is_seen = gauge_take(&member->gauge, terms, &reading, &member->seen);
	const char *untimed = member_why_untimed(member);

	if (untimed != was_untimed && !isnan(terms->response_s))
		decision_log(terms->name, "sense", NULL, "%s%s",
			     untimed ? "governing on its wait for a CPU, with no response time: "
				     : "its response times are seen",
			     untimed ?: "");
	if (!is_seen)
		return false;
	member->controller.floor_cores = terms->floor_cores;
	member->controller.ceiling_cores = terms->ceiling_cores;
	if (isnan(terms->deadline_s))
		controller_step(&member->controller, &member->seen, member->quota_cores);
	else
		pace(member, now_s);
	count_verdict(member);
	return true;
}

static char *describe_goal(const struct member *member)
{
	const struct terms *terms = member->terms;
	double measure = member->gauge.measure;

	if (!isnan(terms->deadline_s) && isnan(member->started_s))
		return alloc_string("the job is not running");
	if (!isnan(terms->deadline_s))
		return alloc_printf("%s of CPU time is left, and %s to the deadline",
				    SECONDS_TEXT(fmax(work_left_s(member), 0)),
				    SECONDS_TEXT(fmax(member->started_s + terms->deadline_s -
							      member->gauge.last.time_s,
						      0)));
	if (isnan(measure))
		return alloc_string("no request has been timed");
	if (isnan(member->seen.goal_s))
		return alloc_printf("it waited for a CPU %s of the time, and may %s",
				    SHARE_TEXT(measure), SHARE_TEXT(terms->wait_share));
	return alloc_printf("%g%% of responses took up to %s, and may take %s",
			    terms->percentile * 100, SECONDS_TEXT(measure),
			    SECONDS_TEXT(terms->response_s));
}

void member_set_quota(struct member *member, struct node *node, double cores)
{
	const struct controller *controller = &member->controller;
	double found_cores = controls_quota_cores(&member->controls);
	struct error error;
	enum change_outcome outcome =
		originals_change(node->originals, setting_of_quota(&member->controls, cores),
				 FIRST_LIMIT_REPLACED, &error);

	if (outcome == CHANGE_YIELDED && !member->is_yielding)
		decision_log(member->terms->name, "yield",
			     json_pack("{s:o}", "cores", json_figure(found_cores)),
			     "someone else set its quota to %.2f cores; that stays until they lift "
			     "it or put the original back",
			     found_cores);
	member->is_yielding = member->is_overwritten = outcome == CHANGE_YIELDED;
	if (outcome == CHANGE_YIELDED)
		member->quota_cores = found_cores;
	else if (outcome == CHANGE_FAILED)
		complain(member, "error", &error);
	if (outcome != CHANGE_MADE)
		return;

	AUTO_FREE char *goal = describe_goal(member),
		       *cut = alloc_printf("; it wants %.2f, but the node is full",
					   controller->wanted_cores);

	member->quota_cores = cores;
	member->changes++;
	decision_log(member->terms->name, "quota",
		     json_pack("{s:o, s:o, s:o}", "cores", json_figure(cores), "wanted_cores",
			       json_figure(controller->wanted_cores), "load_cores",
			       json_figure(controller->load_cores)),
		     "%.2f cores for a load of %.2f; %s%s", cores, controller->load_cores, goal,
		     cores < controller->wanted_cores ? cut : "");
}
