#include "control/loop.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "control/decision.h"

struct loop {
	const struct control_options *options;
	const struct control_hooks *hooks;
	struct event_base *base;
	struct event *timer;
};

static const struct metric dropped_metric = {"log_lines_dropped_total",
					     "Decisions that standard output did not take.", 1};

static struct rlimit usual_files;

static sigset_t heeded_signals(void)
{
	static const int numbers[] = {SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGTSTP, SIGTTOU, SIGPIPE};
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		sigaddset(&set, numbers[i]);
	return set;
}

void control_prepare(const struct control_options *options)
{
	sigset_t set = heeded_signals();

	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	decisions_configure(options->logs_json, options->is_dry);
}

void control_allow_many_files(void)
{
	usual_files = file_allow_many();
}

void control_allow_usual_files(void)
{
	if (usual_files.rlim_max)
		setrlimit(RLIMIT_NOFILE, &usual_files);
}

static void on_signal(int signals, short what, void *context)
{
	struct loop *loop = context;
	struct signalfd_siginfo signal;

	(void)what;
	if (read(signals, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo == SIGHUP && loop->hooks->reload)
		loop->hooks->reload(loop->hooks->context);
	else if (signal.ssi_signo == SIGHUP)
		decision_log(loop->options->config, "keep", NULL, "it is read only at the start");
	else if (signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGINT ||
		 signal.ssi_signo == SIGQUIT)
		event_base_loopbreak(loop->base);
}

static void on_timer(int nothing, short what, void *context)
{
	struct loop *loop = context;
	struct timeval pause = clock_timeval(loop->hooks->tick(loop->hooks->context));

	(void)nothing;
	(void)what;
	evtimer_add(loop->timer, &pause);
}

static void read_metrics(void *context, struct metric_set *set)
{
	const struct control_hooks *hooks = ((struct loop *)context)->hooks;

	metrics_add(set, "control", &dropped_metric, NULL, decisions_dropped(), 0);
	hooks->add_metrics(hooks->context, set);
}

bool control_run(const struct control_options *options, const struct control_hooks *hooks,
		 struct error *error)
{
	sigset_t set = heeded_signals();
	AUTO_CLOSE int signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	struct loop loop = {options, hooks, .base = alloc_checked(event_base_new())};
	struct event *signalled = alloc_checked(
		event_new(loop.base, signals, EV_READ | EV_PERSIST, on_signal, &loop));
	struct timeval duration = clock_timeval(fmin(options->duration_s, INT32_MAX));
	struct scrape scrape;
	bool is_ready =
		scrape_open(&scrape, options->metrics_address, options->token_path, error) &&
		(!event_add(signalled, NULL) || error_system(error, "cannot wait for signals"));

	loop.timer = alloc_checked(evtimer_new(loop.base, on_timer, &loop));
	if (is_ready) {
		scrape_serve(&scrape, loop.base, read_metrics, &loop);
		on_timer(-1, 0, &loop);
		event_base_loopexit(loop.base, &duration);
		event_base_dispatch(loop.base);
	}
	scrape_close(&scrape);
	event_free(loop.timer);
	event_free(signalled);
	event_base_free(loop.base);
	return is_ready;
}
