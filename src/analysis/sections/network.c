#include "analysis/sections/network.h"

#include "analysis/facts/queries.h"

static struct fingerprint_transport traffic_of(const struct profile *profile,
					       enum transport transport)
{
	struct fingerprint_transport traffic = {
		.sent_bytes =
			counter_total(profile, TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES)),
		.received_bytes =
			counter_total(profile, TRAFFIC_COUNTER(transport, TRAFFIC_RECEIVED_BYTES)),
		.messages = 0,
	};

	for (int size = 0; size < SIZE_CLASS_COUNT; size++) {
		double count = counter_total(profile,
					     TRAFFIC_COUNTER(transport, TRAFFIC_SIZE_CLASS + size));

		traffic.messages += count;
		array_push(&traffic.message_sizes,
			   {.from_bytes = size ? SIZE_CLASS_LIMIT(size - 1) + 1 : 0,
			    .messages = count});
	}
	return traffic;
}

static void describe_sockets(const struct profile *profile, struct fingerprint *out)
{
	struct fingerprint_network *network = &out->network;
	struct fingerprint_other_sockets other = {
		.sent_bytes = counter_total(profile, COUNTER_OTHER_SENT_BYTES),
		.received_bytes = counter_total(profile, COUNTER_OTHER_RECEIVED_BYTES),
	};

	network->tcp = traffic_of(profile, TRANSPORT_TCP);
	network->udp = traffic_of(profile, TRANSPORT_UDP);
	network->unix = traffic_of(profile, TRANSPORT_UNIX);
	network->sent_bytes = other.sent_bytes + network->tcp.sent_bytes + network->udp.sent_bytes +
			      network->unix.sent_bytes;
	network->received_bytes = other.received_bytes + network->tcp.received_bytes +
				  network->udp.received_bytes + network->unix.received_bytes;
	if (profile_number(profile, "counts_other_sockets") > 0)
		network->other = other;
	fingerprint_explain(
		out, network.other,
		"the version of whorl that made this profile did not count other sockets");
	if (!profile_absence(profile, "calls"))
		network->cross_memory = traffic_of(profile, TRANSPORT_CROSS_MEMORY);
}

void describe_network(const struct profile *profile, struct uncounted_bytes uncounted,
		      struct fingerprint *out)
{
	if (!uncounted.sockets)
		describe_sockets(profile, out);
	out->block_io.read_bytes = counter_total(profile, COUNTER_STORAGE_READ_BYTES);
	out->block_io.write_bytes = counter_total(profile, COUNTER_STORAGE_WRITE_BYTES);
	if (profile_absence(profile, "storage"))
		fingerprint_withhold(out, block_io, profile_absence(profile, "storage"));
	fingerprint_explain(out, network, uncounted.sockets ?: uncounted.files);
}
