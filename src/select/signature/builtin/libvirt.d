/* libvirt's daemons and clients. It passes every integer at the width of a pointer. */
enum message_type : int { call, reply, message, stream, call_with_fds, reply_with_fds, stream_hole };
enum message_status : int { ok, error, continues };

#define PROCEDURE unsigned int program, int version, int procedure
#define MESSAGE void *client, int length, PROCEDURE, enum message_type type, \
	enum message_status status, int serial
#define CALLBACK void *callback, void *opaque, void *free_callback

provider libvirt {
	/* The event loop is GLib's in later versions. */
	probe event_glib_add_handle(int watch, int fd, int events, CALLBACK);
	probe event_glib_update_handle(int watch, int events);
	probe event_glib_remove_handle(int watch);
	probe event_glib_remove_handle_idle(int watch, void *free_callback, void *opaque);
	probe event_glib_dispatch_handle(int watch, int events, void *callback, void *opaque);
	probe event_glib_add_timeout(int timer, int interval_ms, CALLBACK);
	probe event_glib_update_timeout(int timer, int interval_ms);
	probe event_glib_remove_timeout(int timer);
	probe event_glib_remove_timeout_idle(int timer, void *free_callback, void *opaque);
	probe event_glib_dispatch_timeout(int timer, void *callback, void *opaque);

	probe event_poll_add_handle(int watch, int fd, int events, CALLBACK);
	probe event_poll_update_handle(int watch, int events);
	probe event_poll_remove_handle(int watch);
	probe event_poll_dispatch_handle(int watch, int events);
	probe event_poll_purge_handle(int watch);
	probe event_poll_add_timeout(int timer, int interval_ms, CALLBACK);
	probe event_poll_update_timeout(int timer, int interval_ms);
	probe event_poll_remove_timeout(int timer);
	probe event_poll_dispatch_timeout(int timer);
	probe event_poll_purge_timeout(int timer);
	probe event_poll_run(int fds, int timeout_ms);

	probe object_new(void *object, char *class);
	probe object_ref(void *object);
	probe object_unref(void *object);
	probe object_dispose(void *object);

	probe rpc_socket_new(void *socket, int fd, int error_fd, pid_t child, char *local, char *remote);
	probe rpc_socket_dispose(void *socket);
	probe rpc_socket_send_fd(void *socket, int fd);
	probe rpc_socket_recv_fd(void *socket, int fd);

	probe rpc_client_new(void *client, void *socket);
	probe rpc_client_dispose(void *client);
	probe rpc_client_msg_tx_queue(MESSAGE);
	probe rpc_client_msg_rx(MESSAGE);
	probe rpc_server_client_new(void *client, void *socket);
	probe rpc_server_client_dispose(void *client);
	probe rpc_server_client_msg_rx(MESSAGE);
	probe rpc_server_client_msg_tx_queue(MESSAGE);
	probe rpc_server_client_auth_allow(void *client, int auth_type, char *identity);
	probe rpc_server_client_auth_deny(void *client, int auth_type, char *identity);
	probe rpc_server_client_auth_fail(void *client, int auth_type);

	probe rpc_tls_context_new(void *context, char *ca_certificate, char *revocation_list,
				  char *certificate, char *key, int checks_certificate,
				  int requires_valid_certificate, int is_server);
	probe rpc_tls_context_dispose(void *context);
	probe rpc_tls_context_session_allow(void *context, void *session, char *subject);
	probe rpc_tls_context_session_deny(void *context, void *session, char *subject);
	probe rpc_tls_context_session_fail(void *context, void *session);
	probe rpc_tls_session_new(void *session, void *context, char *host, int is_server);
	probe rpc_tls_session_dispose(void *session);
	probe rpc_tls_session_handshake_pass(void *session);
	probe rpc_tls_session_handshake_fail(void *session);

	probe rpc_keepalive_new(void *keepalive, void *client);
	probe rpc_keepalive_dispose(void *keepalive);
	probe rpc_keepalive_start(void *keepalive, void *client, int interval, int count);
	probe rpc_keepalive_stop(void *keepalive, void *client);
	probe rpc_keepalive_send(void *keepalive, void *client, PROCEDURE);
	probe rpc_keepalive_received(void *keepalive, void *client, PROCEDURE);
	probe rpc_keepalive_timeout(void *keepalive, void *client, int tries_left, int idle);

	probe qemu_monitor_new(void *monitor, int fd);
	probe qemu_monitor_close(void *monitor);
	probe qemu_monitor_send_msg(void *monitor, char *text, int fd);
	probe qemu_monitor_recv_reply(void *monitor, char *text);
	probe qemu_monitor_recv_event(void *monitor, char *text);
	probe qemu_monitor_io_process(void *monitor, char text[length], unsigned int length);
	probe qemu_monitor_io_write(void *monitor, char text[length], unsigned int length,
				    int result, int error);
	probe qemu_monitor_io_send_fd(void *monitor, int fd, int result, int error);
};

#pragma sdt preset libvirt "remote calls, authentication and the messages of QEMU's monitor"
#pragma sdt record libvirt:rpc_*_msg_*, libvirt:rpc_server_client_auth_*, \
	libvirt:rpc_keepalive_timeout, libvirt:qemu_monitor_send_msg, libvirt:qemu_monitor_recv_*

/* One thread takes a call in, and another queues its reply. */
#pragma sdt pair libvirt:served begin=rpc_server_client_msg_rx end=rpc_server_client_msg_tx_queue \
	identity=pid,client,serial key=procedure
#pragma sdt pair libvirt:called begin=rpc_client_msg_tx_queue end=rpc_client_msg_rx \
	identity=pid,client,serial key=procedure
