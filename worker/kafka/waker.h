/* waker.h: how another thread tells the loop that there is something to do. */
#ifndef PENSTOCK_WAKER_H
#define PENSTOCK_WAKER_H

/* `wake` may be called on any thread, with librdkafka's locks held, so it must only signal. */
struct waker {
    void (*wake)(void *user);
    void *user;
};

#endif
