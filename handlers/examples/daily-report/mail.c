/* The daily report's worker: penstock, and one C handler that mails the summary through libcurl's SMTP. */
#include <curl/curl.h>
#include <jansson.h>
#include <penstock.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SHANGHAI_SECONDS (8 * 3600)

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value != NULL ? value : otherwise;
}

/* The model's words go only in the body, so they cannot add a header or a recipient. The caller frees the text. */
static char *write_text(struct penstock_bytes step_body)
{
    json_t *body = json_loadb(step_body.data, step_body.size, JSON_DECODE_INT_AS_REAL, NULL), *points = NULL;
    const char *headline = NULL;
    char *text = NULL;
    size_t size = 0;
    FILE *out = NULL;
    if (json_unpack(body, "{s:{s:{s:s, s:o}}}", "outputs", "summarise", "headline", &headline, "points", &points) == 0)
        out = open_memstream(&text, &size);
    if (out != NULL) {
        fprintf(out, "%s\r\n\r\n", headline);
        for (size_t i = 0; i < json_array_size(points); i++)
            if (json_is_string(json_array_get(points, i)))
                fprintf(out, "- %s\r\n", json_string_value(json_array_get(points, i)));
        fclose(out);
    }
    json_decref(body);
    return text;
}

static struct curl_slist *write_headers(const penstock_job *job, const char *from, const char *to)
{
    /* A run that is late still reports on its own day. One that was sent by hand has no fire time. */
    int64_t fired_ms = penstock_job_number(job, PENSTOCK_FIRE_TIME);
    time_t local = (fired_ms > 0 ? fired_ms : penstock_job_number(job, PENSTOCK_TIMESTAMP)) / 1000 + SHANGHAI_SECONDS;
    time_t now = time(NULL);
    struct tm parts;
    char lines[5][320];
    strftime(lines[0], sizeof lines[0], "Subject: Daily report for %Y-%m-%d", gmtime_r(&local, &parts));
    strftime(lines[1], sizeof lines[1], "Date: %a, %d %b %Y %H:%M:%S +0000", gmtime_r(&now, &parts));
    snprintf(lines[2], sizeof lines[2], "From: %s", from);
    snprintf(lines[3], sizeof lines[3], "To: %s", to);
    /* The same for every attempt, so a person can find it in the server's log, and a mailbox can drop a copy. */
    snprintf(lines[4], sizeof lines[4], "Message-ID: <%s@daily-report.invalid>",
             penstock_job_text(job, PENSTOCK_IDEMPOTENCY_KEY).data);
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < sizeof lines / sizeof lines[0]; i++)
        headers = curl_slist_append(headers, lines[i]);
    return headers;
}

static enum penstock_outcome judge(penstock_job *job, CURL *curl, CURLcode code)
{
    if (code == CURLE_OK)
        return PENSTOCK_DONE;
    long reply = 0;
    curl_off_t sent = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply);
    curl_easy_getinfo(curl, CURLINFO_SIZE_UPLOAD_T, &sent);
    penstock_job_set_error(job, "%s; the last SMTP reply was %ld", curl_easy_strerror(code), reply);
    if (code == CURLE_LOGIN_DENIED || code == CURLE_PEER_FAILED_VERIFICATION || reply == 530)
        return PENSTOCK_DENIED;
    if (reply >= 400)
        return reply >= 500 ? PENSTOCK_FAILED : PENSTOCK_RETRY;
    /* 354 invites the body. From then on the server may have taken the message, and only its reply be lost. */
    return reply == 354 || sent > 0 ? PENSTOCK_UNKNOWN : PENSTOCK_RETRY;
}

static enum penstock_outcome send_mail(penstock_job *job, void *user)
{
    (void)user;
    char *text = write_text(penstock_job_text(job, PENSTOCK_BODY));
    if (text == NULL) {
        penstock_job_set_error(job, "the run has no summary with a headline and points");
        return PENSTOCK_FAILED;
    }
    const char *from = setting("MAIL_FROM", "reports@example.com"), *to = setting("MAIL_TO", "team@example.com");
    struct curl_slist *headers = write_headers(job, from, to), *recipients = curl_slist_append(NULL, to);
    CURL *curl = curl_easy_init();
    curl_mime *message = curl_mime_init(curl);
    curl_mimepart *part = curl_mime_addpart(message);
    curl_mime_data(part, text, CURL_ZERO_TERMINATED);
    curl_mime_type(part, "text/plain; charset=utf-8");
    curl_mime_encoder(part, "quoted-printable");

    curl_easy_setopt(curl, CURLOPT_URL, setting("SMTP_URL", "smtp://localhost:2525"));
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, from);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_MIMEPOST, message);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)penstock_job_number(job, PENSTOCK_REMAINING_MS) + 1);
    enum penstock_outcome outcome = judge(job, curl, curl_easy_perform(curl));

    curl_easy_cleanup(curl);
    curl_mime_free(message);
    curl_slist_free_all(recipients);
    curl_slist_free_all(headers);
    free(text);
    return outcome;
}

int main(int argc, char **argv)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct penstock_handler handler = PENSTOCK_HANDLER(.type = "mail", .run = send_mail);
    return penstock_main(argc, argv, &handler, 1);
}
