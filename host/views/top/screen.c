#include "host/views/top/screen.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "host/views/top/top_browser.h"
#include "shared/base/file.h"

enum { ESCAPE = 033, SUSPEND = 'Z' & 037, QUIT = '\\' & 037, DELETE = 0177, ESCAPE_MS = 50 };
enum { USUAL_WIDTH = 80, USUAL_HEIGHT = 24 };

/* The alternate screen, no cursor, and no wrapping, should the terminal find a name wider. */
static const char enter_codes[] = "\033[?1049h\033[?25l\033[?7l";
static const char leave_codes[] = "\033[0m\033[?7h\033[?25h\033[?1049l";

static const int watched_signals[] = {SIGWINCH, SIGTSTP, SIGCONT};
static const int fatal_signals[] = {SIGQUIT, SIGILL,  SIGTRAP,   SIGABRT, SIGBUS, SIGFPE, SIGSEGV,
                                    SIGALRM, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO,  SIGPWR, SIGSYS};

static void restore_terminal(void)
{
    file_write_all(STDOUT_FILENO, leave_codes, strlen(leave_codes));
    uv_tty_reset_mode();
}

static void on_fatal_signal(int number)
{
    restore_terminal();
    raise(number);
}

/* A signal that is ignored, or that a sanitizer has taken, is left so. */
static void replace_fatal_handlers(void (*from)(int), void (*to)(int))
{
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        struct sigaction action;
        if (!sigaction(fatal_signals[i], NULL, &action) && action.sa_handler == from)
            sigaction(fatal_signals[i],
                      &(struct sigaction){.sa_handler = to, .sa_flags = SA_RESETHAND}, NULL);
    }
}

void screen_paint(struct screen *screen)
{
    if (!screen->is_up)
        return;
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    struct terminal terminal = terminal_probe(stdout);
    /* Erasing the rest of a full line would erase its last character. COLUMNS goes stale. */
    terminal.width = (size.ws_col > 1 ? size.ws_col : USUAL_WIDTH) - 1;

    AUTO_FREE char *text = NULL;
    size_t text_size = 0;
    FILE *lines = open_memstream(&text, &text_size);
    if (!lines)
        return;
    screen->paint(screen->context, &terminal, size.ws_row ?: USUAL_HEIGHT, lines);
    fclose(lines);
    AUTO_BUFFER struct buffer frame = {0};
    char *rest = text;
    for (size_t row = 1; rest && *rest; row++)
        buffer_printf(&frame, "\033[%zu;1H%s\033[K", row, strsep(&rest, "\n"));
    file_write_all(STDOUT_FILENO, frame.bytes, frame.size);
}

static void take_terminal(struct screen *screen)
{
    replace_fatal_handlers(SIG_DFL, on_fatal_signal);
    uv_tty_set_mode(&screen->keyboard, UV_TTY_MODE_RAW);
    file_write_all(STDOUT_FILENO, enter_codes, strlen(enter_codes));
    screen->is_up = true;
    screen_paint(screen);
}

static void release_terminal(struct screen *screen)
{
    screen->is_up = false;
    restore_terminal();
    uv_tty_set_mode(&screen->keyboard, UV_TTY_MODE_NORMAL);
    replace_fatal_handlers(on_fatal_signal, SIG_DFL);
}

static void on_signal(uv_signal_t *watcher, int number);

/* `whom` is as for kill(). In the background, taking the terminal back stops the process again. */
static void suspend(struct screen *screen, pid_t whom)
{
    release_terminal(screen);
    uv_signal_stop(&screen->signals[1]);
    kill(whom, SIGTSTP);
    uv_signal_start(&screen->signals[1], on_signal, SIGTSTP);
    take_terminal(screen);
}

static void on_signal(uv_signal_t *watcher, int number)
{
    struct screen *screen = watcher->data;
    if (number == SIGTSTP) {
        suspend(screen, getpid());
    } else if (number == SIGCONT) {
        /* After a SIGSTOP, the shell has set the terminal as it likes it. */
        uv_tty_set_mode(&screen->keyboard, UV_TTY_MODE_NORMAL);
        uv_tty_set_mode(&screen->keyboard, UV_TTY_MODE_RAW);
    }
    screen_paint(screen);
}

/* The key of a sequence such as "[A", "OH" or "[5~", or 0. */
static int key_of_sequence(const char *sequence, size_t size)
{
    static const char finals[] = "ABCDHF", numbers[] = "145678";
    static const int final_keys[] = {KEY_UP, KEY_DOWN, KEY_RIGHT, KEY_LEFT, KEY_HOME, KEY_END};
    static const int number_keys[] = {KEY_HOME,      KEY_END,  KEY_PAGE_UP,
                                      KEY_PAGE_DOWN, KEY_HOME, KEY_END};
    const char *final = memchr(finals, sequence[size - 1], ARRAY_SIZE(final_keys));
    const char *number = memchr(numbers, sequence[1], ARRAY_SIZE(number_keys));
    if (final)
        return final_keys[final - finals];
    return number && size == 3 && sequence[2] == '~' ? number_keys[number - numbers] : 0;
}

/* How many bytes the first key takes, or 0 if more must come. `*key` is 0 for an unknown one. */
static size_t decode_key(const char *bytes, size_t size, int *key)
{
    unsigned char first = bytes[0];
    *key = first == '\r' || first == '\n'     ? KEY_ENTER
           : first == '\b' || first == DELETE ? KEY_BACKSPACE
           : first == ESCAPE                  ? KEY_ESCAPE
                                              : first;
    if (first != ESCAPE || (size > 1 && bytes[1] != '[' && bytes[1] != 'O'))
        return 1;
    for (size_t end = 2; end < size; end++) {
        if (bytes[end] < ' ' || bytes[end] > '?') {
            *key = key_of_sequence(bytes + 1, end);
            return end + 1;
        }
    }
    return 0;
}

static void press(struct screen *screen, int key)
{
    if (key == SUSPEND)
        suspend(screen, 0);
    else if (key)
        screen->on_key(screen->context, key == QUIT ? KEY_INTERRUPT : key);
}

/* Nothing has followed, so it was the Escape key itself. */
static void on_lone_escape(uv_timer_t *timer)
{
    struct screen *screen = timer->data;
    if (screen->input_size == 1)
        press(screen, KEY_ESCAPE);
    screen->input_size = 0;
    screen_paint(screen);
}

static void lend_room(uv_handle_t *handle, size_t wanted __attribute__((unused)), uv_buf_t *room)
{
    struct screen *screen = handle->data;
    screen->input_size %= sizeof(screen->input); /* a sequence without an end is dropped */
    *room =
        uv_buf_init(screen->input + screen->input_size, sizeof(screen->input) - screen->input_size);
}

static void on_input(uv_stream_t *stream, ssize_t size,
                     const uv_buf_t *room __attribute__((unused)))
{
    struct screen *screen = stream->data;
    if (size < 0) { /* the terminal is gone */
        press(screen, KEY_INTERRUPT);
        return;
    }
    screen->input_size += size;
    int key;
    for (size_t used; screen->is_up && screen->input_size &&
                      (used = decode_key(screen->input, screen->input_size, &key));) {
        memmove(screen->input, screen->input + used, screen->input_size -= used);
        press(screen, key);
    }
    if (screen->is_up)
        uv_timer_start(&screen->escape_timer, on_lone_escape, screen->input_size ? ESCAPE_MS : 0,
                       0);
}

bool screen_open(struct screen *screen, uv_loop_t *loop)
{
    const char *name = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || (name && !strcmp(name, "dumb")))
        return false;
    /* Standard input may be a key file. */
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0 || uv_tty_init(loop, &screen->keyboard, fd, true))
        return false;
    int adopted;
    if (!uv_fileno((uv_handle_t *)&screen->keyboard, &adopted) && adopted == fd)
        take_fd(&fd); /* or else libuv has opened the terminal again */
    screen->keyboard.data = screen->escape_timer.data = screen;
    uv_timer_init(loop, &screen->escape_timer);
    for (size_t i = 0; i < ARRAY_SIZE(screen->signals); i++) {
        screen->signals[i].data = screen;
        uv_signal_init(loop, &screen->signals[i]);
    }
    return screen->is_open = true;
}

void screen_enter(struct screen *screen)
{
    for (size_t i = 0; i < ARRAY_SIZE(screen->signals); i++)
        uv_signal_start(&screen->signals[i], on_signal, watched_signals[i]);
    take_terminal(screen);
    uv_read_start((uv_stream_t *)&screen->keyboard, lend_room, on_input);
}

void screen_leave(struct screen *screen)
{
    if (!screen->is_up)
        return;
    uv_read_stop((uv_stream_t *)&screen->keyboard);
    uv_timer_stop(&screen->escape_timer);
    for (size_t i = 0; i < ARRAY_SIZE(screen->signals); i++)
        uv_signal_stop(&screen->signals[i]);
    release_terminal(screen);
}

void screen_close(struct screen *screen)
{
    if (!screen->is_open)
        return;
    screen_leave(screen);
    screen->is_open = false;
    uv_close((uv_handle_t *)&screen->keyboard, NULL);
    uv_close((uv_handle_t *)&screen->escape_timer, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(screen->signals); i++)
        uv_close((uv_handle_t *)&screen->signals[i], NULL);
}
