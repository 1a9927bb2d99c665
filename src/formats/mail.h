/* A plain-text mail message (RFC 5322 and MIME), with the line ends that sendmail takes. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct mail_message {
	const char *from_name;	    /* any text, or NULL */
	const char *from, *to;	    /* mail_is_address() accepts both */
	const char *subject, *body; /* any text */
};

/* Each accepts only what is safe in a header, as a command's argument and as a file's name. */
bool mail_is_local_part(const char *text);
bool mail_is_domain(const char *text);
bool mail_is_address(const char *text);

char *mail_format(const struct mail_message *message);
/* Adds a formatted message to a mailbox in the mboxrd format. */
void mail_print_in_mbox(const char *formatted, FILE *stream);
