//! The little of protobuf's encoding that the writers need.

#[derive(Default)]
pub struct Message(Vec<u8>);

impl Message {
    /// Leaves out a zero, as proto3 does.
    pub fn number(&mut self, field: u32, value: u64) -> &mut Self {
        if value != 0 {
            self.varint(u64::from(field) << 3).varint(value);
        }
        self
    }

    pub fn fixed64(&mut self, field: u32, value: u64) -> &mut Self {
        self.varint(u64::from(field) << 3 | 1).0.extend_from_slice(&value.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, field: u32, bytes: &[u8]) -> &mut Self {
        self.varint(u64::from(field) << 3 | 2).varint(bytes.len() as u64).0.extend_from_slice(bytes);
        self
    }

    pub fn packed(&mut self, field: u32, values: impl IntoIterator<Item = u64>) -> &mut Self {
        let mut packed = Message::default();
        values.into_iter().fold(&mut packed, Message::varint);
        if packed.0.is_empty() { self } else { self.bytes(field, &packed.0) }
    }

    pub fn message(&mut self, field: u32, fill: impl FnOnce(&mut Message) -> &mut Message) -> &mut Self {
        self.bytes(field, &fill(&mut Message::default()).0)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    fn varint(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}
