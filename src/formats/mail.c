#include "formats/mail.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define LONGEST_ADDRESS_PART 253
#define LONGEST_HEADER_LINE 78
#define LONGEST_BODY_LINE 998
/* With the longest character after it, an encoded word's line stays within 76 bytes. */
#define FULL_WORD_BYTES 42

static bool is_dot_atom(const char *text, size_t length, const char *letters)
{
	return length && length <= LONGEST_ADDRESS_PART && strspn(text, letters) == length &&
	       !strchr(".-+", *text) && text[length - 1] != '.' && !memmem(text, length, "..", 2);
}

bool mail_is_local_part(const char *text)
{
	return is_dot_atom(text, strlen(text), ALPHANUMERIC "._+-");
}

bool mail_is_domain(const char *text)
{
	return is_dot_atom(text, strlen(text), ALPHANUMERIC ".-");
}

bool mail_is_address(const char *text)
{
	size_t length = strcspn(text, "@");

	return text[length] && is_dot_atom(text, length, ALPHANUMERIC "._+-") &&
	       mail_is_domain(text + length + 1);
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

/* RFC 2047. No character may be split between two words. */
static void put_encoded(const char *text, FILE *stream)
{
	while (*text) {
		fputs("=?UTF-8?Q?", stream);
		for (int bytes = 0;
		     *text && (bytes < FULL_WORD_BYTES || continues_character(*text)); text++)
			bytes += strchr(ALPHANUMERIC "-/ ", *text)
					 ? fprintf(stream, "%c", *text == ' ' ? '_' : *text)
					 : fprintf(stream, "=%02X", (unsigned char)*text);
		fputs(*text ? "?=\n " : "?=", stream);
	}
}

static void put_subject(const char *given, FILE *stream)
{
	AUTO_FREE char *subject = text_printable(given, 0);
	int column = fprintf(stream, "Subject: ");

	if (is_ascii(subject) && !strstr(subject, "=?") &&
	    column + strlen(subject) <= LONGEST_HEADER_LINE)
		fputs(subject, stream);
	else
		put_encoded(subject, stream);
	fputc('\n', stream);
}

static void put_sender(const struct mail_message *message, FILE *stream)
{
	AUTO_FREE char *name = text_printable(message->from_name ?: "", 0);

	fputs("From: ", stream);
	if (!name[strspn(name, ALPHANUMERIC "- ")]) {
		fprintf(stream, "%s%s", name, *name ? " " : "");
	} else {
		put_encoded(name, stream);
		fputs("\n ", stream);
	}
	fprintf(stream, "<%s>\n", message->from);
}

static void put_body(const char *body, FILE *stream)
{
	while (*body) {
		size_t length = strcspn(body, "\n");
		AUTO_FREE char *raw = alloc_copy(body, length), *line = text_printable(raw, 0);

		body += length + !!body[length];
		length = strnlen(line, LONGEST_BODY_LINE);
		while (continues_character(line[length]))
			length--;
		fprintf(stream, "%.*s\n", (int)length, line);
	}
}

#define TIME_TEXT(format) time_text((char[64]){0}, format)

/* whorl never sets a locale, so the names are English. */
__attribute__((format(strftime, 2, 0))) static const char *time_text(char text[64],
								     const char *format)
{
	struct tm parts;

	strftime(text, 64, format, gmtime_r(&(time_t){time(NULL)}, &parts));
	return text;
}

char *mail_format(const struct mail_message *message)
{
	char *text = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	put_sender(message, stream);
	fprintf(stream, "To: %s\n", message->to);
	put_subject(message->subject, stream);
	fprintf(stream, "Date: %s\n", TIME_TEXT("%a, %d %b %Y %H:%M:%S +0000"));
	fprintf(stream, "Message-ID: <whorl.%llx.%d%s>\n", (long long)clock_read_ns(CLOCK_REALTIME),
		getpid(), strchr(message->from, '@'));
	/* RFC 3834: this keeps out-of-office replies away. */
	fputs("Auto-Submitted: auto-generated\n", stream);
	fputs("MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\n", stream);
	/* Quoted-printable would spoil the = of an #SBATCH line in a preview. */
	fprintf(stream, "Content-Transfer-Encoding: %s\n\n",
		is_ascii(message->body) ? "7bit" : "8bit");
	put_body(message->body, stream);
	fclose(stream);
	return text;
}

void mail_print_in_mbox(const char *formatted, FILE *stream)
{
	fprintf(stream, "From whorl %s\n", TIME_TEXT("%a %b %e %H:%M:%S %Y"));
	for (const char *line = formatted; *line;) {
		int length = strcspn(line, "\n");

		fprintf(stream, "%s%.*s\n",
			text_starts_with(line + strspn(line, ">"), "From ") ? ">" : "", length,
			line);
		line += length + !!line[length];
	}
	fputc('\n', stream);
}
