/* A user's own place under the folder that all users share. */
#pragma once

/* As output_folder. It makes the folders that %u and %j stand for, for this user alone. */
char *user_folder_claim(const char *pattern, const char *job_id);
