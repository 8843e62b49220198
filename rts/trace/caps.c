#include "caps.h"

struct lock caps_shared_lock;
struct cap caps_definitions = { .number = EVT_NO_CAP, .role = ROLE_DEFINITIONS };
struct cap caps_restated = { .number = EVT_NO_CAP, .role = ROLE_RESTATED };

static struct cap global = { .number = EVT_NO_CAP, .is_shared = true };
static struct cap caps[FORMAT_MAX_CAPS];
static _Atomic uint64_t taken[FORMAT_MAX_CAPS / 64];
static pthread_key_t lease_key;
static bool has_lease_key;
/* The initial-exec model never allocates, which a first event in a signal handler relies on. */
static _Thread_local evt_cap *_Atomic leased __attribute__((tls_model("initial-exec")));

evt_cap *evt_cap_global(void)
{
    return &global.writers[0].head;
}

evt_cap *evt_cap_open(void)
{
    for (size_t word = 0; word < COUNT_OF(taken); word++) {
        for (uint64_t bits = taken[word]; ~bits;) {
            unsigned bit = (unsigned)__builtin_ctzll(~bits);
            if (!atomic_compare_exchange_weak(&taken[word], &bits, bits | UINT64_C(1) << bit))
                continue;
            struct cap *cap = &caps[64 * word + bit];
            cap->number = (uint16_t)(cap - caps);
            cap->is_leased = false;
            return &cap->writers[0].head;
        }
    }
    return evt_cap_global();
}

void evt_cap_close(evt_cap *cap)
{
    uint16_t number = cap ? cap_of(cap)->number : EVT_NO_CAP;
    if (number != EVT_NO_CAP)
        taken[number / 64] &= ~(UINT64_C(1) << number % 64);
}

uint32_t evt_cap_number(const evt_cap *cap)
{
    return ((const struct cap *)cap)->number;
}

static void return_lease(void *cap)
{
    leased = NULL;
    evt_cap_close(cap);
}

__attribute__((constructor(101))) static void create_lease_key(void)
{
    has_lease_key = pthread_key_create(&lease_key, return_lease) == 0;
}

static __attribute__((noinline)) evt_cap *lease(void)
{
    evt_cap *cap = evt_cap_open();
    evt_cap *by_handler = NULL;
    if (!atomic_compare_exchange_strong(&leased, &by_handler, cap)) {
        evt_cap_close(cap);
        return by_handler;
    }
    if (cap != evt_cap_global())
        cap_of(cap)->is_leased = true;
    if (has_lease_key)
        pthread_setspecific(lease_key, cap);
    return cap;
}

evt_cap *evt_cap_self(void)
{
    evt_cap *cap = atomic_load_explicit(&leased, memory_order_relaxed);
    return cap ? cap : lease();
}

static void clear_keys(struct cap *cap)
{
    for (int i = 0; i < CAP_WRITERS; i++)
        cap->writers[i].head.key = 0;
}

void caps_reset_in_child(void)
{
    clear_keys(&caps_restated);
    for (size_t word = 0; word < COUNT_OF(taken); word++) {
        for (uint64_t bits = taken[word]; bits; bits &= bits - 1) {
            struct cap *cap = &caps[64 * word + (size_t)__builtin_ctzll(bits)];
            if (&cap->writers[0].head == leased)
                continue;
            clear_keys(cap);
            if (cap->is_leased)
                evt_cap_close(&cap->writers[0].head);
        }
    }
}
