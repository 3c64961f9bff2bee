/* A library whose one function is cheaper than the PLT stub that leads to it. */
void nothing(void)
{
}
