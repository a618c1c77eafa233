/* A plugin for qemu-user 7.2, which has no instruction counter of its own. Whenever the single-threaded guest calls
   getppid(), it prints the instructions executed since the last such call. See docs/firmware.md. */
#include <stdint.h>
#include <stdio.h>

/* Debian does not ship qemu-plugin.h. */
size_t qemu_plugin_tb_n_insns(void *);
void qemu_plugin_register_vcpu_tb_exec_inline(void *, int, void *, uint64_t);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void *);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void *);

enum { INLINE_ADD = 0, X86_64_GETPPID = 110, AARCH64_GETPPID = 173 };

int qemu_plugin_version = 1;
static uint64_t count;

static void on_block(uint64_t id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD, &count, qemu_plugin_tb_n_insns(block));
}

static void on_syscall(uint64_t id, unsigned cpu, int64_t number) {
    if (number == AARCH64_GETPPID || number == X86_64_GETPPID) {
        fprintf(stderr, "instructions=%lu\n", count);
        count = 0;
    }
}

int qemu_plugin_install(uint64_t id, void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_block);
    qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
    return 0;
}
