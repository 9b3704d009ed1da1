//! `termios`: a terminal's settings.

use keelback_core::prelude::*;

use crate::arguments::Fileno;
use crate::sys::{self, Status, c, constants, descriptor, filled};

#[class("termios.error", base = exc::Exception, subclassable, weakrefs)]
pub struct Error;

fn call<S: Status>(vm: &Vm, call: impl FnMut() -> S + Send) -> PyResult<S::Success> {
    sys::attempt(vm, call)?.map_err(|errno| errno.raise_as::<Error>(vm))
}

fn settings(vm: &Vm, fd: Fileno) -> PyResult<libc::termios> {
    call(vm, || filled(|settings| c::tcgetattr(fd.0, settings)))
}

fn list_of<const N: usize>(value: &Value) -> Option<[Value; N]> {
    value.downcast::<List>()?.to_vec().try_into().ok()
}

fn control_character(vm: &Vm, value: &Value) -> PyResult<u8> {
    match value.downcast::<Bytes>().map(|bytes| bytes.as_slice()) {
        Some(&[character]) => Ok(character),
        _ if value.as_int().is_some() => Ok(vm.to_i64(value, "long")? as u8),
        _ => Err(vm.type_error("tcsetattr: elements of attributes must be characters or integers")),
    }
}

/// Reading and changing the settings of terminals.
#[module("termios", classes = [Error])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            B0 B50 B75 B110 B134 B150 B200 B300 B600 B1200 B1800 B2400 B4800 B9600 B19200 B38400 B57600 B115200 B230400
            B460800 B500000 B576000 B921600 B1000000 B1152000 B1500000 B2000000 B2500000 B3000000 B3500000 B4000000 CBAUD
            CBAUDEX CIBAUD EXTA EXTB TCSANOW TCSADRAIN TCSAFLUSH TCIFLUSH TCOFLUSH TCIOFLUSH TCOOFF TCOON TCIOFF TCION
            IGNBRK BRKINT IGNPAR PARMRK INPCK ISTRIP INLCR IGNCR ICRNL IXON IXANY IXOFF IMAXBEL IUTF8 OPOST OLCUC ONLCR
            OCRNL ONOCR ONLRET OFILL OFDEL NLDLY CRDLY TABDLY BSDLY VTDLY FFDLY NL0 NL1 CR0 CR1 CR2 CR3 TAB0 TAB1 TAB2 TAB3
            XTABS BS0 BS1 VT0 VT1 FF0 FF1 CSIZE CSTOPB CREAD PARENB PARODD HUPCL CLOCAL CRTSCTS CS5 CS6 CS7 CS8 ISIG ICANON
            ECHO ECHOE ECHOK ECHONL ECHOCTL ECHOPRT ECHOKE FLUSHO NOFLSH TOSTOP PENDIN IEXTEN EXTPROC VINTR VQUIT VERASE
            VKILL VEOF VTIME VMIN VSWTC VSTART VSTOP VSUSP VEOL VREPRINT VDISCARD VWERASE VLNEXT VEOL2 NCCS FIOASYNC
            FIOCLEX FIONBIO FIONCLEX FIONREAD TCFLSH TCGETA TCGETS TCSBRK TCSBRKP TCSETA TCSETAF TCSETAW TCSETS TCSETSF
            TCSETSW TCXONC TIOCCONS TIOCEXCL TIOCGETD TIOCGICOUNT TIOCGLCKTRMIOS TIOCGPGRP TIOCGSERIAL TIOCGSOFTCAR
            TIOCGWINSZ TIOCINQ TIOCLINUX TIOCMBIC TIOCMBIS TIOCMGET TIOCMIWAIT TIOCMSET TIOCM_CAR TIOCM_CD TIOCM_CTS
            TIOCM_DSR TIOCM_DTR TIOCM_LE TIOCM_RI TIOCM_RNG TIOCM_RTS TIOCM_SR TIOCM_ST TIOCNOTTY TIOCNXCL TIOCOUTQ TIOCPKT
            TIOCSCTTY TIOCSETD TIOCSLCKTRMIOS TIOCSPGRP TIOCSSERIAL TIOCSSOFTCAR TIOCSTI TIOCSWINSZ _POSIX_VDISABLE
        );
        Ok(())
    }

    /// Return a terminal's settings: [iflag, oflag, cflag, lflag, ispeed, ospeed, cc].
    ///
    /// `cc` has one byte for each control character. Outside canonical mode, VMIN and VTIME are integers.
    #[function]
    fn tcgetattr(vm: &Vm, fd: Fileno) -> PyResult<Vec<Value>> {
        let now = settings(vm, fd)?;
        let is_number = |index| now.c_lflag & libc::ICANON == 0 && matches!(index, libc::VMIN | libc::VTIME);
        let characters = now.c_cc.iter().enumerate();
        let characters = characters
            .map(|(index, &byte)| if is_number(index) { byte.into_value(vm) } else { vec![byte].into_value(vm) });
        let numbers = [now.c_iflag, now.c_oflag, now.c_cflag, now.c_lflag, c::cfgetispeed(&now), c::cfgetospeed(&now)];
        let numbers = numbers.into_iter().map(|number| number.into_value(vm));
        Ok(numbers.chain([characters.collect::<Vec<_>>().into_value(vm)]).collect())
    }

    /// Give a terminal settings like those from `tcgetattr`. `when` is TCSANOW, TCSADRAIN or TCSAFLUSH.
    #[function]
    fn tcsetattr(vm: &Vm, fd: Fileno, when: i32, attributes: &Value) -> PyResult<()> {
        let [numbers @ .., characters] =
            list_of::<7>(attributes).ok_or_else(|| vm.type_error("tcsetattr, arg 3: must be 7 element list"))?;
        let (mut new, mut speeds) = (settings(vm, fd)?, [0; 2]);
        let fields =
            [&mut new.c_iflag, &mut new.c_oflag, &mut new.c_cflag, &mut new.c_lflag].into_iter().chain(&mut speeds);
        for (field, number) in fields.zip(&numbers) {
            *field = vm.to_i64(number, "long")? as u32;
        }
        let wrong_length = || vm.type_error(format!("tcsetattr: attributes[6] must be {} element list", libc::NCCS));
        for (field, character) in
            new.c_cc.iter_mut().zip(list_of::<{ libc::NCCS }>(&characters).ok_or_else(wrong_length)?)
        {
            *field = control_character(vm, &character)?;
        }
        call(vm, || c::cfsetispeed(&mut new, speeds[0]))?;
        call(vm, || c::cfsetospeed(&mut new, speeds[1]))?;
        call(vm, || c::tcsetattr(fd.0, when, &new)).map(drop)
    }

    /// Send a break. A `duration` of 0 lasts from a quarter to half a second.
    #[function]
    fn tcsendbreak(vm: &Vm, fd: Fileno, duration: i32) -> PyResult<()> {
        call(vm, || c::tcsendbreak(fd.0, duration)).map(drop)
    }

    /// Wait until all output has been sent.
    #[function]
    fn tcdrain(vm: &Vm, fd: Fileno) -> PyResult<()> {
        call(vm, || c::tcdrain(fd.0)).map(drop)
    }

    /// Discard waiting input (TCIFLUSH), output (TCOFLUSH) or both (TCIOFLUSH).
    #[function]
    fn tcflush(vm: &Vm, fd: Fileno, queue: i32) -> PyResult<()> {
        call(vm, || c::tcflush(fd.0, queue)).map(drop)
    }

    /// Suspend or resume output (TCOOFF, TCOON) or input (TCIOFF, TCION).
    #[function]
    fn tcflow(vm: &Vm, fd: Fileno, action: i32) -> PyResult<()> {
        call(vm, || c::tcflow(fd.0, action)).map(drop)
    }

    /// Return a terminal's rows and columns.
    #[function]
    fn tcgetwinsize(vm: &Vm, fd: Fileno) -> PyResult<(u16, u16)> {
        call(vm, || descriptor::window_size(fd.0)).map(|size| (size.ws_row, size.ws_col))
    }

    /// Set a terminal's rows and columns.
    #[function]
    fn tcsetwinsize(vm: &Vm, fd: Fileno, winsize: &Value) -> PyResult<()> {
        let items = if vm.is_sequence(winsize) { vm.collect(winsize)? } else { Vec::new() };
        let [rows, columns] = &items[..] else {
            return Err(vm.type_error("tcsetwinsize, arg 2: must be a two-item sequence"));
        };
        let number = |value| {
            vm.to_i64(value, "long")?.try_into().map_err(|_| vm.overflow_error("winsize value(s) out of range."))
        };
        let size = libc::winsize {
            ws_row: number(rows)?,
            ws_col: number(columns)?,
            ..call(vm, || descriptor::window_size(fd.0))?
        };
        call(vm, || descriptor::set_window_size(fd.0, &size)).map(drop)
    }
}
