#include "proxy/net/listener.h"

#include "proxy/net/address.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

static struct {
    uv_poll_t poll;
    int fd;
    int spare; /* a descriptor that is closed when none are left, so a client can be refused */
    void (*on_client)(int fd);
    void (*on_excess)(int fd, const char *cause);
} listener;

int listener_bind(const struct endpoint *endpoint, struct endpoint *bound, const char **problem)
{
    struct sockaddr_storage address = {};
    socklen_t length = sizeof(address);

    *problem = address_resolve(endpoint, &address);
    if (*problem)
        return -1;
    int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, length) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &length) < 0) {
        *problem = strerror(errno);
        if (fd >= 0)
            close(fd);
        return -1;
    }
    *bound = address_endpoint(&address);
    return fd;
}

static int accept_one(void)
{
    return accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static int open_spare(void)
{
    return open("/", O_PATH | O_CLOEXEC);
}

static void refuse_one(const char *cause)
{
    close(listener.spare);
    int fd = accept_one();
    if (fd >= 0) {
        listener.on_excess(fd, cause);
        close(fd);
    }
    listener.spare = open_spare();
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    int fd = accept_one();

    (void)poll, (void)status, (void)events;
    if (fd >= 0)
        listener.on_client(fd);
    else if (errno == EMFILE || errno == ENFILE)
        refuse_one(uv_strerror(uv_translate_sys_error(errno)));
}

void listener_start(int fd, void (*on_client)(int fd), void (*on_excess)(int fd, const char *cause))
{
    listener.fd = fd;
    listener.spare = open_spare();
    listener.on_client = on_client;
    listener.on_excess = on_excess;
    uv_poll_init(uv_default_loop(), &listener.poll, fd);
    uv_poll_start(&listener.poll, UV_READABLE, on_readable);
}

void listener_stop(void)
{
    uv_close((uv_handle_t *)&listener.poll, NULL);
    close(listener.fd);
    close(listener.spare);
}
