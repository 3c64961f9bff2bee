/* Huge pages for the heap. Without them, page faults take a fifth of a recording's loading time. */
#pragma once

/* For a command that ends soon after it has loaded a profile: its heap never shrinks again. */
void heap_use_huge_pages(void);
