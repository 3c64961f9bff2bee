#include "host/objects/segment.h"

struct cursor segment_find(struct object *object, uint32_t type, uint64_t *address)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(object_code(object), i, &header); i++) {
        if (header.p_type != type)
            continue;
        size_t size = 0;
        const uint8_t *bytes = object_bytes_at(object, header.p_vaddr, &size);
        *address = header.p_vaddr;
        return cursor_over(bytes, size < header.p_filesz ? size : header.p_filesz);
    }
    return cursor_over(NULL, 0);
}
