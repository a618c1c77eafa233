/* QEMU's mps2-an386, cut down to the size of a small chip. Half of the flash is the recording. */
MEMORY
{
    FLASH : ORIGIN = 0x00000000, LENGTH = 128K
    RAM   : ORIGIN = 0x20000000, LENGTH = 8K
}
