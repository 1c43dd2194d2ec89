FROM debian:12
COPY contrib/install-packages /usr/local/sbin/
RUN install-packages build example
COPY . /usr/src/rollcall
RUN cd /usr/src/rollcall && ./autogen.pl && ./configure --prefix=/opt/rollcall && make -j"$(nproc)" install \
    && mpicc.openmpi contrib/examples/hello.c -o /usr/local/bin/hello
ENV PATH=/opt/rollcall/bin:$PATH
