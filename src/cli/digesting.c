#include "cli/digesting.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/mail.h"
#include "host/sendmail.h"
#include "report/digest_text.h"

#define DEFAULT_THRESHOLD 100

struct digest_run {
	const struct digest_options *options;
	struct digest_set set;
	char *from_name, *from, *store;
	char host[HOST_NAME_MAX + 1];
	const char *output;
	int folder; /* of the output, or -1 */
	FILE *mailbox;
	size_t due, sent;
	bool has_failed, must_stop;
};

static void run_free(struct digest_run *run)
{
	digest_set_free(&run->set);
	close_descriptor(&run->set.log);
	close_descriptor(&run->folder);
	command_close(&run->mailbox);
	free(run->from_name);
	free(run->from);
	free(run->store);
}

/* The text is ADDRESS or NAME <ADDRESS>. */
static char *address_in(const char *text)
{
	const char *bracket = strrchr(text, '<');

	return bracket && text[strlen(text) - 1] == '>'
		       ? alloc_copy(bracket + 1, strlen(bracket) - 2)
		       : alloc_string(text);
}

static char *name_in(const char *text)
{
	const char *end = strrchr(text, '<') ?: text;

	while (text < end && strchr(" \"", *text))
		text++;
	while (text < end && strchr(" \"", end[-1]))
		end--;
	return alloc_copy(text, end - text);
}

bool digesting_option(struct digest_options *options, int option)
{
	if (option < DIGEST_WANTED || option > DIGEST_SENT_LOG)
		return false;
	options->is_wanted |= option == DIGEST_WANTED;
	options->has_settings |= option != DIGEST_WANTED;
	options->sends |= option == DIGEST_SEND;
	options->has_threshold |= option == DIGEST_THRESHOLD;
	if (option == DIGEST_THRESHOLD)
		options->threshold = quantity_number(optarg);
	else if (option == DIGEST_FROM)
		options->from = optarg;
	else if (option == DIGEST_DOMAIN)
		options->domain = optarg;
	else if (option == DIGEST_SENT_LOG)
		options->sent_log = optarg;
	return true;
}

void digesting_check(const struct digest_options *options, bool has_table_options)
{
	AUTO_FREE char *from = options->from ? address_in(options->from) : NULL;

	if (options->has_settings && !options->is_wanted)
		command_exit_usage(&jobs_command, "--threshold, --send, --from, --domain and "
						  "--sent-log need --digest");
	if (options->is_wanted && has_table_options)
		command_exit_usage(&jobs_command,
				   "--digest writes mail, so it takes no option for a table");
	if (isnan(options->threshold))
		command_exit_usage(&jobs_command, "--threshold needs core-hours, as in 100");
	if (from && !mail_is_address(from))
		command_exit_usage(&jobs_command,
				   "--from needs an address, as in help@example.org");
	if (options->domain && !mail_is_domain(options->domain))
		command_exit_usage(&jobs_command, "--domain needs a domain, as in example.org");
}

/* A bare number is a user without an account. A directory service's names may have a domain. */
static bool can_mail(const char *user)
{
	return mail_is_local_part(user) ? user[strspn(user, "0123456789")] != '\0'
					: mail_is_address(user) && getpwnam(user);
}

static char *address_of(const char *user, const char *domain)
{
	return domain && !strchr(user, '@') ? alloc_printf("%s@%s", user, domain)
					    : alloc_string(user);
}

static void choose_sender(struct digest_run *run)
{
	const struct digest_options *options = run->options;
	const struct passwd *caller = getpwuid(geteuid());
	AUTO_FREE char *name = alloc_string(caller ? caller->pw_name : "");

	if (gethostname(run->host, sizeof(run->host)) || !mail_is_domain(run->host))
		strcpy(run->host, "localhost");
	run->from_name = options->from ? name_in(options->from) : alloc_string("whorl");
	run->from = options->from ? address_in(options->from)
				  : address_of(can_mail(name) ? name : "whorl",
					       options->domain ?: run->host);
}

static bool open_output(struct digest_run *run, struct error *error)
{
	const char *output = run->output;

	if (!output && run->options->sends)
		return true;
	if (!output ||
	    !(file_is_folder(output) || text_is_in(strrchr(output, '/'), NAME_LIST("/")))) {
		command_note_source(run->set.query->folder);
		run->mailbox = command_open(output);
		return command_wrote(run->mailbox, output, error);
	}
	if (file_make_folders(output))
		run->folder = open(output, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return run->folder >= 0 || error_system(error, "cannot make the folder '%s'", output);
}

/* The file is always a new one, in case someone has put a link in its place. */
static bool write_file(const struct digest_run *run, const char *user, const char *message,
		       struct error *error)
{
	AUTO_FREE char *name = alloc_printf("%s.eml", user);
	AUTO_FREE char *path = alloc_printf("%s/%s", run->output, name);

	unlinkat(run->folder, name, 0);

	int file = openat(run->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	AUTO_FCLOSE FILE *stream = file < 0 ? NULL : fdopen(file, "w");

	if (stream)
		fputs(message, stream);
	return command_wrote(stream, path, error);
}

/* The claim comes first, so a run that is killed can lose a message but cannot repeat one. */
static bool send_once(struct digest_run *run, const struct digest *digest, const char *message,
		      struct error *error)
{
	const char *user = digest->user;
	AUTO_FREE char *recipient = address_of(user, run->options->domain);
	struct error other;

	if (!sent_log_claim(run->set.log, user, &digest->sent, digest->log_lines.items, error)) {
		if (error->number != EEXIST)
			return false;
		log_note("skipping %s, whose digest another run has taken", user);
		return true;
	}

	enum mail_outcome outcome =
		sendmail_send(message, run->options->from ? run->from : NULL, recipient, error);

	run->sent += outcome == MAIL_ACCEPTED;
	if (outcome == MAIL_ACCEPTED)
		return true;
	error_wrap(error, "cannot send the digest of %s", user);
	if (outcome == MAIL_IN_DOUBT) {
		run->must_stop = true;
		return error_remedy(error, "It may have gone out, so those jobs count as sent. The "
					   "next run will send the other users' digests.");
	}
	if (sent_log_release(run->set.log, user, &digest->sent, &other))
		return error_remedy(error, "The next run will try those jobs again.");
	log_error(&other);
	return false;
}

static bool deliver(struct digest_run *run, struct digest *digest, struct error *error)
{
	digest_advise(digest, run->set.query->libraries);

	AUTO_FREE char *to = address_of(digest->user, run->options->domain ?: run->host);
	AUTO_FREE char *subject = digest_subject(digest), *body = digest_body(digest, run->store);
	AUTO_FREE char *message =
		mail_format(&(struct mail_message){run->from_name, run->from, to, subject, body});

	if (run->mailbox) {
		mail_print_in_mbox(message, run->mailbox);
		run->must_stop = !command_wrote(run->mailbox, run->output, error);
	}
	return !run->must_stop &&
	       (run->folder < 0 || write_file(run, digest->user, message, error)) &&
	       (!run->options->sends || send_once(run, digest, message, error));
}

static void summarize(const struct digest_run *run)
{
	const struct digest_set *set = &run->set;
	double most = NAN;

	array_each (digest, &set->digests)
		if (digest->totals.jobs)
			most = fmax(most, digest->totals.idle_core_hours);
	if (set->sent_before)
		log_note("left out %zu job%s that an earlier digest covered", set->sent_before,
			 PLURAL(set->sent_before));
	if (run->due && run->options->sends)
		log_note("sent %zu digest%s", run->sent, PLURAL(run->sent));
	else if (run->due)
		log_note("wrote %zu digest%s, and sent none; --send sends them", run->due,
			 PLURAL(run->due));
	else if (isnan(most))
		log_note("no digest is due: the period has no new, finished job with known waste");
	else if (most < set->least_core_hours)
		log_note("no digest is due: the most that a user left idle is %s core-hours, and "
			 "--threshold is %g",
			 HOURS_TEXT(most), set->least_core_hours);
	else
		log_note("no digest is due: the jobs kept most of their CPUs busy");
}

int digesting_run(const struct digest_options *options, const struct job_query *query,
		  const char *output)
{
	CLEANUP(run_free)
	struct digest_run run = {
		options,
		{query, options->has_threshold ? options->threshold : DEFAULT_THRESHOLD, -1,
		 .can_mail = can_mail},
		.store = realpath(query->folder, NULL) ?: alloc_string(query->folder),
		.output = output,
		.folder = -1,
	};
	struct error error;

	/* If it is ignored, sendmail's exit status is lost. */
	signal(SIGCHLD, SIG_DFL);
	choose_sender(&run);
	if ((options->sends && !sendmail_is_present(&error)) ||
	    !sent_log_open(&run.set.log, query->folder, options->sent_log, options->sends,
			   &error) ||
	    !digest_set_find(&run.set, &error) || !open_output(&run, &error))
		return command_failed(&jobs_command, &error);
	array_each (digest, &run.set.digests) {
		if (!digest->items.count || run.must_stop)
			continue;
		run.due++;
		if (!deliver(&run, digest, &error)) {
			log_error(&error);
			run.has_failed = true;
		}
	}
	summarize(&run);
	return run.has_failed || run.set.unreadable_logs ? STATUS_FAILED : 0;
}
