//! The signatures and docstrings of slot wrappers.

use keelback_core::prelude::*;

fn operator(slot: Slot) -> Option<BinaryOp> {
    let fills = |op: &BinaryOp| {
        let own = Slot::of_operator(*op);
        own.method() == slot.method() || !op.is_inplace() && own.reflected().method() == slot.method()
    };
    BinaryOp::ALL.iter().copied().filter(|&op| op != BinaryOp::Subscr).find(fills)
}

pub fn signature(slot: Slot) -> String {
    let parameters = match slot {
        Slot::Call | Slot::Init | Slot::New => return "($self, /, *args, **kwargs)".into(),
        Slot::Pow | Slot::ReflectedPow => "value, mod=None, ",
        Slot::GetItem | Slot::DelItem | Slot::Contains => "key, ",
        Slot::SetItem => "key, value, ",
        Slot::GetAttribute | Slot::GetAttr | Slot::DelAttr => "name, ",
        Slot::SetAttr => "name, value, ",
        Slot::Get => "instance, owner=None, ",
        Slot::Set => "instance, value, ",
        Slot::Delete => "instance, ",
        Slot::Buffer => "flags, ",
        Slot::ReleaseBuffer => "buffer, ",
        Slot::DivMod | Slot::ReflectedDivMod => "value, ",
        _ if operator(slot).is_some() || slot.comparison().is_some() => "value, ",
        _ => "",
    };
    format!("($self, {parameters}/)")
}

pub fn doc(slot: Slot) -> String {
    let expression = match slot {
        Slot::Init => return "Initialize self.  The class's own help gives the arguments.".into(),
        Slot::Iter => return "Implement iter(self).".into(),
        Slot::Next => return "Implement next(self).".into(),
        Slot::Call => return "Call self as a function.".into(),
        Slot::SetAttr => return "Implement setattr(self, name, value).".into(),
        Slot::DelAttr => return "Implement delattr(self, name).".into(),
        Slot::SetItem => return "Set self[key] to value.".into(),
        Slot::DelItem => return "Delete self[key].".into(),
        Slot::Get | Slot::Set | Slot::Delete | Slot::Del | Slot::Await | Slot::Buffer | Slot::ReleaseBuffer => {
            return format!("Do what {} does for this type.", slot.method());
        }
        Slot::GetItem => "self[key]".into(),
        Slot::Contains => "bool(key in self)".into(),
        Slot::GetAttribute | Slot::GetAttr => "getattr(self, name)".into(),
        Slot::DivMod => "divmod(self, value)".into(),
        Slot::ReflectedDivMod => "divmod(value, self)".into(),
        Slot::Neg => "-self".into(),
        Slot::Pos => "+self".into(),
        Slot::Invert => "~self".into(),
        _ => match operator(slot).map(BinaryOp::text).or(slot.comparison().map(CompareOp::text)) {
            Some(symbol) if slot.is_reflected() || slot == Slot::ReflectedRepeat => format!("value{symbol}self"),
            Some(symbol) => format!("self{symbol}value"),
            None => format!("{}(self)", slot.method().trim_matches('_')),
        },
    };
    format!("Return {expression}.")
}
