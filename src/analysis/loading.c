/* Loads fingerprints from a file. If the file is a profile, it is analysed first. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "base/text.h"
#include "model/shrunk.h"

#define LARGEST_FINGERPRINT_MIB 64
#define LARGEST_LIST_MIB 2000

bool analysis_is_profile(const char *path)
{
	struct stat status;
	char start[32];

	/* Reading from a pipe would consume its first bytes. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;

	AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = descriptor < 0 ? -1 : read(descriptor, start, sizeof(start));

	return size > 0 && profile_is_database(start, size);
}

static char *read_text(const char *path, int largest_mib, size_t *size, struct error *error)
{
	char *text = file_read(path, (size_t)largest_mib << 20, size);

	if (text)
		return text;
	error_system(error, "cannot read '%s'", path);
	if (error->number == EFBIG)
		error_set(error,
			  "'%s' is not a profile, and at over %d MiB it is too large for a "
			  "fingerprint",
			  path, largest_mib);
	error_remedy(
		error, "%s",
		error->number == EACCES
			? "Only the user who ran the job can read its profile, unless they share "
			  "it."
			: "Name a file that `whorl run` or `whorl report --format json` wrote.");
	return NULL;
}

struct fingerprint *analysis_load(const char *path, const struct libraries *libraries,
				  struct error *error)
{
	if (analysis_is_profile(path)) {
		CLEANUP(profile_free) struct profile *profile = profile_read(path, error);

		if (profile)
			return analysis_fingerprint(profile, libraries);

		AUTO_FREE char *json =
			error->number == ENODATA ? shrunk_read(path, SHRUNK_OWN, error) : NULL;

		return json ? fingerprint_parse(json, strlen(json), path, error) : NULL;
	}

	size_t size;
	AUTO_FREE char *text = read_text(path, LARGEST_FINGERPRINT_MIB, &size, error);

	return text ? fingerprint_parse(text, size, path, error) : NULL;
}

bool analysis_load_each(const char *path, const struct libraries *libraries,
			fingerprint_visitor *visit, void *context, struct error *error)
{
	if (analysis_is_profile(path)) {
		AUTO_FINGERPRINT struct fingerprint *fingerprint =
			analysis_load(path, libraries, error);

		if (fingerprint)
			visit(fingerprint, context);
		return fingerprint;
	}

	size_t size;
	AUTO_FREE char *text = read_text(path, LARGEST_LIST_MIB, &size, error);

	return text && fingerprint_parse_each(text, size, path, visit, context, error);
}

bool analysis_need_profile(const char *path, struct error *error)
{
	if (analysis_is_profile(path))
		return true;

	AUTO_FINGERPRINT struct fingerprint *fingerprint = analysis_load(path, NULL, error);

	if (fingerprint) {
		error_set(error, "'%s' is a fingerprint, which has only a summary of the job",
			  path);
		error_remedy(error, "Name the profile (*.whorl) that it was made from.");
	}
	return false;
}

struct fingerprint *analysis_load_default(const char *path, struct error *error)
{
	CLEANUP(libraries_free) struct libraries libraries = {0};

	return libraries_load(&libraries, error) ? analysis_load(path, &libraries, error) : NULL;
}
