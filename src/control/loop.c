#include "control/loop.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "control/decision.h"

struct control_loop {
	const struct control_options *options;
	const struct control_hooks *hooks;
	struct event_base *base;
	struct event *timer;
};

static const struct metric dropped_metric = {
	"log_lines_dropped_total", "Log lines dropped because standard output was not being read.",
	1};

static struct rlimit original_file_limit;

static sigset_t handled_signals(void)
{
	static const int numbers[] = {SIGTERM, SIGINT,	SIGQUIT, SIGHUP,
				      SIGTSTP, SIGTTOU, SIGPIPE, SIGCHLD};
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		sigaddset(&set, numbers[i]);
	return set;
}

void control_block_signals(void)
{
	sigset_t set = handled_signals();

	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
}

void control_raise_file_limit(void)
{
	original_file_limit = file_allow_many();
}

void control_restore_file_limit(void)
{
	if (original_file_limit.rlim_max)
		setrlimit(RLIMIT_NOFILE, &original_file_limit);
}

static void on_signal(int signals, short what, void *context)
{
	struct control_loop *loop = context;
	struct signalfd_siginfo signal;

	(void)what;
	if (read(signals, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo == SIGHUP && loop->hooks->reload)
		loop->hooks->reload(loop->hooks->argument);
	else if (signal.ssi_signo == SIGHUP)
		decision_log(loop->options->context, loop->options->config, "keep", NULL,
			     "SIGHUP is ignored; restart whorl to apply a changed config");
	else if (signal.ssi_signo == SIGCHLD && loop->hooks->ticks_at_child_exit)
		event_active(loop->timer, EV_TIMEOUT, 0);
	else if (signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGINT ||
		 signal.ssi_signo == SIGQUIT)
		event_base_loopbreak(loop->base);
}

static void on_timer(int nothing, short what, void *context)
{
	struct control_loop *loop = context;
	struct timeval pause = clock_timeval(loop->hooks->tick(loop->hooks->argument));

	(void)nothing;
	(void)what;
	evtimer_add(loop->timer, &pause);
}

static void read_metrics(void *context, struct metric_set *set)
{
	const struct control_loop *loop = context;

	metrics_add(set, "control", &dropped_metric, NULL,
		    loop->options->context->dropped_log_lines, 0);
	loop->hooks->add_metrics(loop->hooks->argument, set);
}

bool control_run(const struct control_options *options, const struct control_hooks *hooks,
		 struct error *error)
{
	sigset_t set = handled_signals();
	AUTO_CLOSE int signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	struct control_loop loop = {options, hooks, .base = alloc_checked(event_base_new())};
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
