// Adds any constant to a register, with no other to spare.
.macro advance pointer, by
  .if (\by) > 0 && (\by) < 4096
    addw \pointer, \pointer, #(\by)
  .elseif (\by) < 0 && (\by) > -4096
    subw \pointer, \pointer, #-(\by)
  .else
    .irp mask, 0xff, 0xff00, 0xff0000, 0xff000000
      .if (\by) & \mask; add \pointer, \pointer, #((\by) & \mask); .endif
    .endr
  .endif
.endm
