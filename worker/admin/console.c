#include "admin/console.h"

#include <microhttpd.h>

static const struct file {
    const char *path;
    size_t size;
    const unsigned char *data;
} files[] = {
#include "console.inc"
};

static const char *content_type_of(const char *path)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension != NULL && i < COUNT_OF(types); i++)
        if (strcmp(extension, types[i][0]) == 0)
            return types[i][1];
    return "application/octet-stream";
}

void console_serve(const struct request *request, struct reply *reply)
{
    const char *path = strcmp(request->path, "/") == 0 ? "/index.html" : request->path;
    for (const struct file *file = files; file < files + COUNT_OF(files); file++) {
        if (strcmp(path, file->path) != 0)
            continue;
        if (strcmp(request->method, MHD_HTTP_METHOD_GET) != 0) {
            reply->status = MHD_HTTP_METHOD_NOT_ALLOWED;
            return;
        }
        reply->content_type = content_type_of(path);
        buf_add(&reply->body, file->data, file->size);
        return;
    }
    reply->status = MHD_HTTP_NOT_FOUND;
    buf_add_text(&reply->body, "no such page\n");
}
