//! cctrl, Scheelite's operator shell.
