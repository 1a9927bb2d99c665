/* Hands a message to the `sendmail` on PATH. */
#pragma once

#include "base/error.h"

enum mail_outcome {
	MAIL_ACCEPTED,
	MAIL_REFUSED,
	MAIL_IN_DOUBT, /* sendmail was killed, perhaps after it had queued the message */
};

bool sendmail_is_present(struct error *error);
/* `sender` may be NULL. Sets the error unless the message was accepted. */
enum mail_outcome sendmail_send(const char *message, const char *sender, const char *recipient,
				struct error *error);
