/*
 * Sets up a conversation with one device, for every command that has one: it reaches the agent,
 * stores the host's own facts along with the device's, and keeps kallsyms in the cache. It
 * runs on libuv's default loop.
 */
#pragma once

#include "host/device/conversation.h"
#include "host/objects/object_store.h"
#include "host/pipeline/recording_facts.h"

struct session_options {
    struct transport_options transport; /* the session fills in `loop`, `app` and `warnings` */
    const struct record_request *request;
    struct message_writer *question;                 /* as in conversation_options */
    const struct recording_description *description; /* the first fact to store, or NULL */
    bool leaves_kallsyms; /* the owner puts new ones into the cache, so they are not held here */
    struct warning_sink warnings;
    const struct conversation_handler *handler; /* without `greeted` */
    void *context;
};

struct session {
    struct session_options options;
    struct record_request request; /* it owns only `cached_kallsyms` */
    struct transport *transport;
    struct conversation conversation;
    struct conversation_handler handler;
    struct kernel_cache *kallsyms;
};

/* What the options point to must outlive the session, which must not move. */
void session_init(struct session *session, const struct session_options *options);

/* Once the conversation is closed and the loop has turned. Takes a zeroed one too. */
void session_deinit(struct session *session);

/* Lets a search get files from the device. */
void session_offer_files(struct session *session, struct object_search *search);

/* Logs in to the device, which may block. */
struct error *session_reach(struct session *session);

/* Starts the conversation. The owner ends it with conversation_close(). */
void session_begin(struct session *session);

/* Emits the "notices" of an "answer". The session does so itself for "started". */
void session_tell_notices(const struct message *message, const struct warning_sink *warnings);

/* The launched command's exit status, or 0 if there was none or --duration ended it. */
int session_command_status(const struct session *session);
