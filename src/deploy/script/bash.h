/* The fixed parts of a script, from the folder bash/. */
#pragma once

extern const char bash_inputs[], bash_downloads[], bash_outputs[], bash_uploads[],
	bash_outputs_in_place[], bash_first_failure[], bash_as_in_batch[], bash_writable[],
	bash_separate_ranks[];
