/* Page faults are a fifth of the time that loading a recording takes, unless the pages are huge. */
#pragma once

/* For a command that ends soon after it has loaded a profile: its heap never shrinks again. */
void heap_use_huge_pages(void);
