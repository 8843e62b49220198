#include "dumps.h"

#include "escape.h"
#include "ring.h"

#include <errno.h>

enum {
    /* A program whose spans are all slow must not fill the disk. */
    MAX_SPAN_DUMPS = 100,
    MAX_NAME_SHOWN = 200
};

#define SPAN_DUMP_SPACING_NS NS_PER_S

static int caught_signal;
static struct sigaction programs_action;

static struct session *with_ring(struct session *session)
{
    return session && session->flusher.rotation.is_ring ? session : NULL;
}

/* Safe in a signal handler. Returns the request's ticket. */
static uint32_t ask(struct session *session, evt_text cause)
{
    struct dumps *dumps = &session->flusher.dumps;
    int saved_errno = errno;
    dumps->asking++;
    EVT(evt_cap_global(), trace_dump, .cause = cause);
    uint32_t ticket = ++dumps->asked;
    dumps->asking--;
    os_signal(&session->pool.work);
    errno = saved_errno;
    return ticket;
}

bool dumps_allow_rotation(struct dumps *dumps)
{
    /* Only for a moment, since the asker may itself be waiting for a chunk. */
    for (int try = 0; try < 20 && dumps->asking > 0; try++)
        os_wait(&dumps->asked, dumps->asked, NS_PER_MS);
    return dumps->asking == 0;
}

void dumps_answer(struct dumps *dumps, uint32_t asked, uint32_t number)
{
    for (uint32_t ticket = dumps->done; ticket != asked;)
        dumps->numbers[++ticket % COUNT_OF(dumps->numbers)] = number;
    os_publish(&dumps->done, asked);
}

bool evt_dump(const char *cause, char *path, size_t size)
{
    struct session *session = with_ring(session_for_event());
    if (!session)
        return false;
    struct dumps *dumps = &session->flusher.dumps;
    uint32_t ticket = ask(session, evt_string(cause));
    uint32_t number =
        flusher_await(session, &dumps->done, ticket) ? dumps->numbers[ticket % COUNT_OF(dumps->numbers)] : 0;
    char name[FAMILY_PATH_SIZE];
    if (number > 0 && path)
        snprintf(path, size, "%s", ring_dump_name(session, number, name));
    return number > 0;
}

static bool may_dump_for_span(struct dumps *dumps)
{
    uint64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    uint64_t until_ns = dumps->quiet_until_ns;
    return now_ns >= until_ns &&
           atomic_compare_exchange_strong(&dumps->quiet_until_ns, &until_ns, now_ns + SPAN_DUMP_SPACING_NS) &&
           dumps->for_spans++ < MAX_SPAN_DUMPS;
}

void evt_span_overran(evt_span span, uint64_t end_tick)
{
    struct session *session = with_ring(session_current());
    if (!session || span.begin_tick == 0 || span.begin_tick < session->clock.start.tick)
        return;
    struct dumps *dumps = &session->flusher.dumps;
    uint64_t ticks = end_tick - span.begin_tick;
    if ((int64_t)ticks <= dumps->span_limit_ticks || !may_dump_for_span(dumps))
        return;
    char cause[MAX_NAME_SHOWN + 64];
    const struct evlog_symbol *name = names_symbol(span.name);
    char *end = stpcpy(cause, "span ");
    if (name)
        end = mempcpy(end, name->name.data, MIN_OF(name->name.size, MAX_NAME_SHOWN));
    end = stpcpy(escape_decimal(stpcpy(end, " took "), ticks_to_ns(ticks, dumps->rate)), " ns");
    ask(session, evt_bytes(cause, (size_t)(end - cause)));
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    struct session *session = with_ring(session_current());
    if (session)
        ask(session, evt_string("signal"));
    struct sigaction action = programs_action;
    if (!has_handler(&action))
        return;
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        programs_action.sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

/* The program's handler runs as it asked to. Without one, the signal disturbs as few calls as it can. */
static void catch_signal(int number)
{
    caught_signal = number;
    sigaction(number, NULL, &programs_action);
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART };
    if (has_handler(&programs_action)) {
        action.sa_mask = programs_action.sa_mask;
        action.sa_flags = SA_SIGINFO | (programs_action.sa_flags & (SA_RESTART | SA_ONSTACK | SA_NODEFER));
    }
    sigaction(number, &action, NULL);
}

void dumps_begin(struct session *session)
{
    struct dumps *dumps = &session->flusher.dumps;
    const struct options *options = &session->options;
    dumps->rate = session->clock.calibration.rate;
    dumps->span_limit_ticks =
        options->dump_span_ns
            ? (int64_t)((double)options->dump_span_ns * (double)FORMAT_UNIT_RATE / (double)dumps->rate)
            : INT64_MAX;
    /* A forked child has the handler already. */
    if (options->dump_signal && !caught_signal)
        catch_signal(options->dump_signal);
}

void dumps_end(void)
{
    struct sigaction present;
    if (caught_signal && sigaction(caught_signal, NULL, &present) == 0 && present.sa_sigaction == on_signal)
        sigaction(caught_signal, &programs_action, NULL);
    caught_signal = 0;
}
