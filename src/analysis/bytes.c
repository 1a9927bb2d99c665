/* Bytes through sockets and to storage. A total that would be short is withheld. */
#include "analysis/study.h"
#include "model/names.h"

const char *without_file_bytes(const struct study *study)
{
	return file_table_absence(study->profile) ?: study->files.gaps[0];
}

const char *without_socket_bytes(const struct study *study)
{
	const struct profile *profile = study->profile;

	if (study->has_probes && profile_absence(profile, "calls"))
		return profile_absence(profile, "socket-lengths");
	if (counter_total(study, COUNTER_OPAQUE_SOCKET_CALLS))
		return "the job used sockets through io_uring, and those bytes are not counted";
	return without_file_bytes(study);
}

static void describe_transport(const struct study *study, enum transport transport)
{
	AUTO_FREE char *key = alloc_printf("network.%s", names_transport(transport));
	json_t *sizes = json_array();
	double messages = 0;

	for (int class = 0; class < SIZE_CLASS_COUNT; class ++) {
		double count = counter_total(
			study, TRAFFIC_COUNTER(transport, TRAFFIC_SIZE_CLASS + class));

		messages += count;
		json_array_append_new(
			sizes, json_pack("{s:o, s:o}", "from_bytes",
					 json_count(class ? SIZE_CLASS_LIMIT(class - 1) + 1 : 0),
					 "messages", json_count(count)));
	}
	legacy_set(study->fingerprint, key,
		   json_pack("{s:o, s:o, s:o, s:o}", "sent_bytes",
			     json_count(counter_total(
				     study, TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES))),
			     "received_bytes",
			     json_count(counter_total(
				     study, TRAFFIC_COUNTER(transport, TRAFFIC_RECEIVED_BYTES))),
			     "messages", json_count(messages), "message_sizes", sizes));
}

static void describe_network(const struct study *study)
{
	double sent = counter_total(study, COUNTER_OTHER_SENT_BYTES),
	       received = counter_total(study, COUNTER_OTHER_RECEIVED_BYTES);

	if (profile_number(study->profile, "counts_other_sockets") > 0)
		legacy_set(study->fingerprint, "network.other",
			   json_pack("{s:o, s:o}", "sent_bytes", json_count(sent), "received_bytes",
				     json_count(received)));
	else
		legacy_withhold(study->fingerprint, "network.other",
				"the whorl that made this profile did not count other sockets");
	for (int transport = 0; transport < TRANSPORT_CROSS_MEMORY; transport++) {
		describe_transport(study, transport);
		sent += counter_total(study, TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES));
		received +=
			counter_total(study, TRAFFIC_COUNTER(transport, TRAFFIC_RECEIVED_BYTES));
	}
	legacy_set(study->fingerprint, "network.sent_bytes", json_count(sent));
	legacy_set(study->fingerprint, "network.received_bytes", json_count(received));
	if (!profile_absence(study->profile, "calls"))
		describe_transport(study, TRANSPORT_CROSS_MEMORY);
}

void describe_bytes(struct study *study)
{
	const char *without_files = without_file_bytes(study),
		   *without_sockets = without_socket_bytes(study);

	if (!without_sockets)
		describe_network(study);
	set_counter(study, "block_io.read_bytes", COUNTER_STORAGE_READ_BYTES);
	set_counter(study, "block_io.write_bytes", COUNTER_STORAGE_WRITE_BYTES);
	if (profile_absence(study->profile, "storage"))
		legacy_withhold(study->fingerprint, "block_io",
				profile_absence(study->profile, "storage"));
	legacy_explain(study->fingerprint, "network", without_sockets ?: without_files);
}
