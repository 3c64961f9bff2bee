/* Built with SVE on: the size of this frame depends on the vector length. */
#include <arm_sve.h>

#include "shapes.h"

FRAME void scalable_frame(void)
{
    svint32_t vector = svdup_s32(1);
    KEEP(&vector);
    spin();
    KEEP(&vector);
}
