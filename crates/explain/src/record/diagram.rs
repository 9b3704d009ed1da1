//! The picture of instance-of and subclass-of around a story's class.

use std::collections::HashMap;

use keelback_core::class::classes;
use keelback_core::prelude::*;

use crate::story::{Node, Role};
use crate::words::class_name;

/// Past this, a class that is only an ancestor is left out, and so are the arrows to it.
const MOST_NODES: usize = 40;

/// Which node each class has, by its serial number.
#[derive(Default)]
pub struct Diagram(HashMap<u64, usize>);

impl Diagram {
    pub fn has(&self, class: &Class) -> bool {
        self.0.contains_key(&class.serial())
    }

    /// The node of a class, which is added with all that is above it if need be.
    pub fn node_of(&mut self, vm: &Vm, nodes: &mut Vec<Node>, value: &Value) -> Option<usize> {
        self.node_within(vm, nodes, value.downcast()?, MOST_NODES)
    }

    fn node_within(&mut self, vm: &Vm, nodes: &mut Vec<Node>, class: &Ref<Class>, room: usize) -> Option<usize> {
        if let Some(&known) = self.0.get(&class.serial()) {
            return Some(known);
        }
        if nodes.len() >= room && class.is_heap() {
            return None;
        }
        let role = if class.is_subclass(vm.class::<Class>()) { Role::Metaclass } else { Role::Class };
        let index = nodes.len();
        nodes.push(Node { name: class_name(class), role, instance_of: index, bases: Vec::new(), since: 0 });
        self.0.insert(class.serial(), index);
        let metaclass = self.node_within(vm, nodes, &vm.type_of(class.as_value()), MOST_NODES);
        nodes[index].instance_of = metaclass.or_else(|| self.node_within(vm, nodes, vm.class::<Class>(), 0))?;
        nodes[index].bases =
            classes(&class.bases()).filter_map(|it| self.node_within(vm, nodes, it, MOST_NODES)).collect();
        Some(index)
    }

    /// Adds the class that the story is about, which comes to exist at step `since`.
    pub fn add_subject(&mut self, vm: &Vm, nodes: &mut Vec<Node>, class: &Ref<Class>, since: usize) {
        if let Some(index) = self.node_within(vm, nodes, class, usize::MAX) {
            (nodes[index].role, nodes[index].since) = (Role::Subject, since);
        }
    }

    pub fn add_instance(&mut self, vm: &Vm, nodes: &mut Vec<Node>, class: &Ref<Class>, since: usize) -> Option<usize> {
        let (name, instance_of) = (format!("{} object", class_name(class)), self.node_of(vm, nodes, class.as_value())?);
        nodes.push(Node { name, role: Role::Instance, instance_of, bases: Vec::new(), since });
        Some(nodes.len() - 1)
    }
}
