#include "process/exits.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

#include "base/macros.h"

#define QUEUE_BYTES (8 << 20)
#define PAYLOAD_AT (NLMSG_HDRLEN + sizeof(struct cn_msg))

static bool subscribe(int socket, enum proc_cn_mcast_op operation)
{
	uint8_t message[PAYLOAD_AT + sizeof(operation)];
	const struct nlmsghdr header = { .nlmsg_len = sizeof(message), .nlmsg_type = NLMSG_DONE };
	const struct cn_msg request = { .id = { CN_IDX_PROC, CN_VAL_PROC },
					.len = sizeof(operation) };

	memcpy(message, &header, sizeof(header));
	memcpy(message + NLMSG_HDRLEN, &request, sizeof(request));
	memcpy(message + PAYLOAD_AT, &operation, sizeof(operation));
	return send(socket, message, sizeof(message), 0) == (ssize_t)sizeof(message);
}

/* The others would only fill the queue. Kind 0 acknowledges the subscription. */
static bool keep_only_exits(int socket)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, PAYLOAD_AT + offsetof(struct proc_event, what)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_EXIT), 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROC_EVENT_NONE, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	const struct sock_fprog program = { ARRAY_SIZE(steps), steps };

	return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) == 0;
}

static bool receive(int socket, struct proc_event *event)
{
	for (;;) {
		uint8_t message[PAYLOAD_AT + sizeof(*event)] = { 0 };
		struct sockaddr_nl sender = { 0 };
		socklen_t size = sizeof(sender);
		ssize_t got = recvfrom(socket, message, sizeof(message), MSG_DONTWAIT,
				       (struct sockaddr *)&sender, &size);

		/* After an overflow, those exits are recorded without their status. */
		if (got < 0 && errno != ENOBUFS && errno != EINTR)
			return false;
		if (got > (ssize_t)PAYLOAD_AT && sender.nl_pid == 0) {
			memcpy(event, message + PAYLOAD_AT, sizeof(*event));
			return true;
		}
	}
}

/* The kernel ignores a listener in another PID or user namespace, and then does not answer. */
static bool is_acknowledged(int socket)
{
	struct proc_event event;

	while (receive(socket, &event))
		if (event.what == PROC_EVENT_NONE)
			return event.event_data.ack.err == 0;
	return false;
}

void exits_open(struct exits *exits)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC };
	const int queue = QUEUE_BYTES;
	AUTO_FD int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_CONNECTOR);

	*exits = (struct exits){ .socket = -1 };
	if (fd < 0 || !keep_only_exits(fd) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &queue, sizeof(queue));
	if (subscribe(fd, PROC_CN_MCAST_LISTEN) && is_acknowledged(fd))
		exits->socket = fd_take(&fd);
}

void exits_close(struct exits *exits)
{
	if (exits->socket >= 0)
		subscribe(exits->socket, PROC_CN_MCAST_IGNORE);
	fd_close(&exits->socket);
}

const struct exit_report *exits_peek(struct exits *exits, uint64_t until_ns)
{
	struct proc_event event;

	while (!exits->has_next && exits->socket >= 0 && receive(exits->socket, &event)) {
		const struct exit_proc_event *ended = &event.event_data.exit;

		exits->has_next = event.what == PROC_EVENT_EXIT;
		exits->next = (struct exit_report){ event.timestamp_ns, ended->process_tgid,
						    ended->process_pid, (int)ended->exit_code };
	}
	return exits->has_next && exits->next.time_ns <= until_ns ? &exits->next : NULL;
}
