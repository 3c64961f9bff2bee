# What R8 might make of the program that mapping.txt describes.
.class public La/b;
.super Ljava/lang/Object;
.source "SourceFile"

.method public static a()V
    .registers 1
    .line 1
    const-string v0, "~~R8{\"backend\":\"dex\",\"min-api\":21,\"pg-map-id\":\"5b46fdc\"}"
    .line 2
    const v0, 0x51510001
    return-void
.end method

.method public static b()V
    .registers 1
    .line 3
    nop
    .line 7
    const v0, 0x51510002
    return-void
.end method

.method public static c()V
    .registers 1
    .line 9
    const v0, 0x51510003
    return-void
.end method

# Without lines, the mapping counts instructions.
.method public static d()V
    .registers 1
    nop
    nop
    const v0, 0x51510004
    return-void
.end method
