"""The classes of tickwheel.proto. `make proto` compiles that into tickwheel.binpb, and writes messages.pyi.

They have a pool of their own. Spooled's SDK puts the same names in the default one, so the two could not otherwise
be imported together.
"""

from importlib.resources import files

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, struct_pb2, timestamp_pb2

_pool = descriptor_pool.DescriptorPool()
for _imported in (struct_pb2, timestamp_pb2):
    _pool.AddSerializedFile(_imported.DESCRIPTOR.serialized_pb)
[_file] = descriptor_pb2.FileDescriptorSet.FromString((files(__package__) / "tickwheel.binpb").read_bytes()).file
DESCRIPTOR = _pool.AddSerializedFile(_file.SerializeToString())
globals().update(
    {name: message_factory.GetMessageClass(each) for name, each in DESCRIPTOR.message_types_by_name.items()}
)
