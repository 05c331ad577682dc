/* sockets.h: watches libcurl's sockets on a libuv loop. libcurl stops asking about a connection after each transfer,
 * and to end a watch and begin another takes seven system calls, so a connection's watch lasts until it is closed. */
#ifndef PENSTOCK_HTTP_SOCKETS_H
#define PENSTOCK_HTTP_SOCKETS_H

#include <curl/curl.h>
#include <uv.h>

struct sockets;

/* `ready` gets the bits for curl_multi_socket_action(). All of this runs on the loop's thread. */
struct sockets *sockets_new(uv_loop_t *loop, CURLM *multi, void (*ready)(void *user, curl_socket_t socket, int bits),
                            void *user);
/* After curl_multi_cleanup(). The loop must then run once more. Accepts NULL. */
void sockets_free(struct sockets *sockets);
/* Before the handle's transfer, so that its connection's watch ends when that is closed. */
void sockets_follow(struct sockets *sockets, CURL *easy);

#endif
