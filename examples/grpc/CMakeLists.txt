cmake_minimum_required(VERSION 3.24)
project(inference_server LANGUAGES CXX)

find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(bitlane 0.1 REQUIRED)

add_executable(server server.cc inference.proto)
target_include_directories(server PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(server PRIVATE bitlane::bitlane gRPC::grpc++ protobuf::libprotobuf)
protobuf_generate(TARGET server)
protobuf_generate(TARGET server LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
                  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
