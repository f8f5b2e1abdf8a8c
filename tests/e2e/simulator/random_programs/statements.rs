//! Random functions, which store each value that they compute for the CPU's to be compared with.

use fastrand::Rng;

use super::expressions::{Scope, Variable};
use super::types::{Type, U32};

const CASES: usize = 6;
const STATEMENTS: u32 = 24;
/// The length of the arrays that callees get a pointer to.
const PASSED_LENGTH: u32 = 4;

/// The source of a program for `prelude.h` and `compare.cpp`.
pub fn program(seed: u64, is_recent: bool) -> String {
    let mut writer = Writer {
        scope: Scope {
            rng: Rng::with_seed(seed),
            types: Type::all(is_recent),
            variables: Vec::new(),
            is_uniform: false,
            is_recent,
        },
        text: "#include \"prelude.h\"\n".to_owned(),
        names: 0,
        slots: 0,
        callees: None,
    };
    (0..CASES).for_each(|number| writer.case(number));
    writer.text
}

/// Two functions of one signature, which take and return a struct of these fields.
#[derive(Clone)]
struct Callees {
    case: usize,
    fields: Vec<Type>,
    pointee: Type,
}

struct Writer {
    scope: Scope,
    text: String,
    names: u32,
    slots: u32,
    callees: Option<Callees>,
}

impl Writer {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    fn any_type(&mut self) -> Type {
        self.scope.type_where(|_| true)
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn add(&mut self, name: &str, ty: Type, length: Option<u32>) {
        self.scope.variables.push(Variable {
            name: name.to_owned(),
            ty,
            is_uniform: self.scope.is_uniform,
            length,
        });
    }

    fn keep(&mut self, ty: Type, value: &str) -> String {
        self.slots += 1;
        format!("KEEP({}, {ty}, {}, {value});", self.slots - 1, ty.element())
    }

    fn case(&mut self, case: usize) {
        (self.slots, self.callees) = (0, None);
        let shared = self.any_type();
        if case % 3 == 0 {
            self.define_callees(case, shared);
        }
        self.scope.variables.clear();
        self.line(format!("CASE({case}) {{"));
        self.line(format!("{shared}* shared = ({shared}*)t.shared;"));
        for index in 0..PASSED_LENGTH {
            let value = self.scope.expression(shared, 0);
            self.line(format!("shared[{index}] = {value};"));
        }
        self.add("shared", shared, Some(PASSED_LENGTH));
        self.array(shared);
        (0..STATEMENTS).for_each(|_| self.statement(2));
        if self.callees.is_some() {
            self.call();
        }
        self.keep_some(6);
        self.line("}");
    }

    fn define_callees(&mut self, case: usize, pointee: Type) {
        let count = self.scope.rng.usize(1..7);
        let fields: Vec<Type> = (0..count).map(|_| self.any_type()).collect();
        self.line(format!("struct Record{case} {{"));
        for (index, ty) in fields.iter().enumerate() {
            self.line(format!("{ty} m{index};"));
        }
        self.line("};");
        for name in ["first", "second"] {
            self.scope.variables.clear();
            self.line(format!(
                "CALLEE Record{case} {name}{case}(Thread t, Record{case} r, {pointee}* p) {{"
            ));
            self.add_fields("r", &fields);
            self.add("p", pointee, Some(PASSED_LENGTH));
            (0..4).for_each(|_| self.statement(1));
            let value = self.scope.expression(pointee, 1);
            let index = self.scope.index(PASSED_LENGTH);
            self.line(format!("p[{index}] = {value};\nreturn r;\n}}"));
        }
        self.callees = Some(Callees {
            case,
            fields,
            pointee,
        });
    }

    fn add_fields(&mut self, record: &str, fields: &[Type]) {
        for (index, ty) in fields.iter().enumerate() {
            self.add(&format!("{record}.m{index}"), *ty, None);
        }
    }

    /// `nesting` is how many more blocks may lie within each other.
    fn statement(&mut self, nesting: u32) {
        self.scope.is_uniform = self.scope.one_in(3);
        match self.scope.rng.u32(..24) {
            0 | 1 if nesting > 0 => self.control_flow(nesting - 1),
            2 => {
                let ty = self.any_type();
                self.array(ty);
            }
            3 if self.callees.is_some() => self.call(),
            4..=7 => self.assignment(),
            _ => {
                let (name, ty) = (self.new_name(), self.any_type());
                let depth = self.scope.rng.u32(1..4);
                let (value, keep) = (self.scope.expression(ty, depth), self.keep(ty, &name));
                self.line(format!("{ty} {name} = {value}; {keep}"));
                self.add(&name, ty, None);
            }
        }
    }

    fn array(&mut self, ty: Type) {
        let name = self.new_name();
        let length = match ty.size() {
            // Clang 15 makes a shorter one into a vector, whose elements it writes wrongly.
            8 if !self.scope.is_recent => 16,
            _ => self.scope.rng.choice([4, 5, 8, 16]).unwrap(),
        };
        let values: Vec<String> = (0..4).map(|_| self.scope.expression(ty, 0)).collect();
        self.line(format!(
            "{ty} {name}[{length}] = {{{}}};",
            values.join(", ")
        ));
        self.add(&name, ty, Some(length));
        let array = self.scope.variables.last().unwrap().clone();
        self.assign(&array);
        self.keep_variable(&array);
    }

    fn assignment(&mut self) {
        let variable = self.scope.variable_where(|_| true).unwrap();
        self.assign(&variable);
        self.keep_variable(&variable);
    }

    fn assign(&mut self, variable: &Variable) {
        let (mut place, mut ty) = (self.scope.place(variable), variable.ty);
        // At a variable index, clang 15 and 22 write 64-bit elements wrongly, and 15 also bytes.
        let is_safe = matches!((ty.bits, self.scope.is_recent), (16 | 32, _) | (8, true));
        if ty.lanes > 1 && is_safe && self.scope.rng.bool() {
            place += &format!("[{}]", self.scope.index(ty.lanes));
            ty = ty.element();
        }
        let value = self.scope.expression(ty, 2);
        self.line(format!("{place} = {value};"));
    }

    fn keep_variable(&mut self, variable: &Variable) {
        let place = self.scope.place(variable);
        let keep = self.keep(variable.ty, &place);
        self.line(keep);
    }

    fn keep_some(&mut self, count: u32) {
        for _ in 0..count {
            let variable = self.scope.variable_where(|_| true).unwrap();
            self.keep_variable(&variable);
        }
    }

    fn control_flow(&mut self, nesting: u32) {
        // Its value after the blocks shows which of them ran, and how often.
        let carried = self.scope.variable_where(|_| true).unwrap();
        let (condition, number) = (self.scope.condition(2), self.scope.expression(U32, 1));
        let block = |writer: &mut Self, opening: &str, closing: &str| {
            let outer = writer.scope.variables.len();
            writer.line(format!("{opening} {{"));
            writer.statement(nesting);
            writer.assign(&carried);
            writer.line(format!("{closing} }}"));
            writer.scope.variables.truncate(outer);
        };
        match self.scope.rng.u32(..3) {
            0 => {
                block(self, &format!("if ({condition})"), "");
                block(self, "else", "");
            }
            1 => {
                let (i, end) = (self.new_name(), self.new_name());
                self.line(format!("u32 {end} = {number} % 5;"));
                let opening = format!("for (u32 {i} = 0; {i} < {end}; {i}++)");
                block(self, &opening, &format!("if ({condition}) break;"));
            }
            _ => {
                self.line(format!("switch ({number} % 5) {{"));
                for label in ["case 0:", "case 1: case 3:", "default:"] {
                    let closing = if self.scope.one_in(3) { "" } else { "break;" };
                    block(self, label, closing);
                }
                self.line("}");
            }
        }
        self.keep_variable(&carried);
    }

    fn call(&mut self) {
        let Callees {
            case,
            fields,
            pointee,
        } = self.callees.clone().unwrap();
        let callee = match self.scope.rng.bool() {
            true => format!("first{case}"),
            false => format!(
                "pick({}, &first{case}, &second{case})",
                self.scope.condition(1)
            ),
        };
        let values: Vec<String> = fields
            .iter()
            .map(|ty| self.scope.expression(*ty, 0))
            .collect();
        // The callee's pointer leads to LDS in some threads, and to the stack in others.
        let is_array = |it: &Variable| it.ty == pointee && it.length.is_some();
        let array = self.scope.variable_where(is_array).unwrap();
        let pointer = format!("{} ? shared : {}", self.scope.condition(1), array.name);
        let (name, values) = (self.new_name(), values.join(", "));
        self.line(format!(
            "Record{case} {name} = {callee}(t, {{{values}}}, {pointer});"
        ));
        self.add_fields(&name, &fields);
        for (index, ty) in fields.iter().enumerate() {
            let keep = self.keep(*ty, &format!("{name}.m{index}"));
            self.line(keep);
        }
        self.keep_variable(&array);
    }
}
